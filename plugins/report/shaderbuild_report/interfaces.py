"""Bindings and buffer layouts, with the targets side by side. Equal ones are stored once."""

from collections.abc import Iterator, Sequence

from shaderbuild_gpusim import binding
from shaderbuild_reflect import layout
from shaderbuild_reflect.model import Member, Reflection, Resource

_Sides = tuple[tuple[str, Resource] | None, ...]
"""One resource: for each target that has it, the target and how it has it."""


class Interfaces:
    def __init__(self) -> None:
        self._resources: dict[_Sides, int] = {}
        self._interfaces: dict[tuple[int, ...], int] = {}

    def number(self, reflections: Sequence[Reflection | None]) -> int:
        sides = [(r.target, binding.interface(r)) if r else ("", {}) for r in reflections]
        numbers = []
        for name in sorted({name for _, resources in sides for name in resources}):
            key = tuple((target, own[name]) if name in own else None for target, own in sides)
            numbers.append(self._resources.setdefault(key, len(self._resources)))
        return self._interfaces.setdefault(tuple(numbers), len(self._interfaces))

    def tables(self) -> dict[str, object]:
        return {"interfaces": list(self._interfaces), "resources": [*map(_shown, self._resources)]}


def _shown(sides: _Sides) -> dict[str, object]:
    present = [resource for _, resource in filter(None, sides)]
    layouts = [dict(_members(side[1].members, "", 0)) if side else {} for side in sides]
    names = {name: None for each in layouts for name in each}
    rows = []
    for name in names:
        cells = [each.get(name) for each in layouts]
        first, *others = ((at, member) for at, member in filter(None, cells))
        differs = any(
            at != first[0]
            or (not member.members and any(layout.differences("", [first[1]], [member])))
            for at, member in others
        )
        shown = [cell and f"{cell[0]}: {layout.describe(cell[1])}" for cell in cells]
        rows.append((name, differs, shown))
    return {
        "name": present[0].name,
        "kind": present[0].kind.replace("_", " "),
        "bindings": [side and _binding(*side) for side in sides],
        "differs": len({each.stride for each in present}) > 1,
        "members": rows,
    }


def _binding(target: str, resource: Resource) -> str:
    if resource.descriptor_type == "push" or resource.descriptor_type.endswith(" heap"):
        return resource.descriptor_type.replace("push", "push constants")
    place = f"set {resource.set}, binding {resource.binding}"
    if target == "dxil":
        place = f"{resource.register_class}{resource.binding}, space {resource.set}"
    parts = [place if resource.binding is not None else "not bound"]
    parts += [f"count {resource.count}"] * resource.is_array
    parts += [f"stride {resource.stride}"] * bool(resource.stride)
    if counter := resource.counter:
        parts.append("counter" if target == "dxil" else f"counter at {counter.binding}")
    return ", ".join(parts)


def _members(
    members: Sequence[Member], path: str, start: int
) -> Iterator[tuple[str, tuple[int, Member]]]:
    """By path, with the offset from the start of the buffer or its element."""
    for member in members:
        name, at = f"{path}.{member.name}".lstrip("."), start + member.offset
        yield name, (at, member)
        yield from _members(member.members, name, at)
