"""Where a project's build time goes: its slowest shaders, and variant axes that change nothing."""

from collections.abc import Mapping, Sequence

from shaderbuild.api import Artifact
from shaderbuild.state import Record
from shaderbuild.summary import Cost, IdleAxis

Records = Mapping[str, Record]


def slowest(artifacts: Sequence[Artifact], records: Records, count: int) -> list[Cost]:
    """By the time that each result took when it was made, even if variants share it."""
    costs = [
        Cost(source, entry, len(items), round(sum(records[i.path].seconds for i in items), 3))
        for (source, entry), items in _by_shader(artifacts).items()
    ]
    return sorted(costs, key=lambda cost: -cost.seconds)[:count]


def idle_axes(artifacts: Sequence[Artifact], records: Records) -> list[IdleAxis]:
    return [
        IdleAxis(source, entry, axis)
        for (source, entry), items in _by_shader(artifacts).items()
        if not any(records[item.path].failed for item in items)
        for axis in dict.fromkeys(name for item in items for name in item.defines)
        if _is_idle(axis, items, records)
    ]


def _by_shader(artifacts: Sequence[Artifact]) -> dict[tuple[str, str], list[Artifact]]:
    shaders: dict[tuple[str, str], list[Artifact]] = {}
    for item in artifacts:
        shaders.setdefault((item.source, item.shader.entry), []).append(item)
    return shaders


def _is_idle(axis: str, items: list[Artifact], records: Records) -> bool:
    """Whether some variants differ in it alone, and all that do have one binary."""
    binaries: dict[object, list[bytes]] = {}
    for item in items:
        others = frozenset(pair for pair in item.defines.items() if pair[0] != axis)
        binary = records[item.path].products["binary"]
        binaries.setdefault((item.shader, others), []).append(binary)
    return len(binaries) < len(items) and all(len(set(each)) == 1 for each in binaries.values())
