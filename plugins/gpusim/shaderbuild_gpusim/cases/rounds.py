"""Runs a case at each wave size: on each target, and then comparing the two."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from shaderbuild_gpusim.api import BindingError, Finding, Shader
from shaderbuild_gpusim.cases.mismatch import Side
from shaderbuild_gpusim.cases.schema import Case
from shaderbuild_gpusim.ir import Program

_WAVE_SIZES = (32, 64)


class Seen(NamedTuple):
    """A finding, on one target or, if that is None, between them."""

    finding: Finding
    target: str | None
    wave_size: int | None  # None if it makes no difference to the shader
    source: int = 0  # the case's own, or from 1 on those of its `then`


class Ran(NamedTuple):
    """One target's run. `unmet` is looked at only if it finished."""

    side: Side
    by_source: Sequence[Sequence[Finding]]
    unmet: Iterable[str]


def play(
    sizes: Iterable[int | None],
    targets: Sequence[Callable[[int | None], Ran]],
    differences: Callable[[Sequence[Side]], Iterable[str]],
) -> Iterator[Seen]:
    for wave_size in sizes:
        sides = []
        for side, by_source, unmet in (run(wave_size) for run in targets):
            for source, findings in enumerate(by_source):
                yield from (Seen(each, side.target, wave_size, source) for each in findings)
            if side.result.finished:
                sides.append(side)
                for message in unmet:
                    yield Seen(
                        Finding("unexpected-value", "error", message), side.target, wave_size
                    )
        if not sides:
            return  # a loop that never ends takes long enough at one wave size
        # A fault on both targets is the author's, and explains any difference.
        if len(sides) == 2 and not all(side.result.errors for side in sides):
            for message in differences(sides):
                yield Seen(Finding("target-mismatch", "error", message), None, wave_size)


def wave_sizes(case: Case, shaders: Sequence[Shader]) -> Sequence[int | None]:
    allowed = min((shader.wave_sizes for shader in shaders), key=len)
    for size in set(case.wave_sizes).difference(allowed):
        raise BindingError(f"the shader's [WaveSize] allows {allowed}, not {size}")
    if not any(_sees_waves(shader.program(case.constants)) for shader in shaders):
        return [None]
    return case.wave_sizes or [size for size in _WAVE_SIZES if size in allowed] or allowed[:1]


def _sees_waves(program: Program) -> bool:
    return any(
        each.op.startswith("wave_")
        or (each.op == "input" and each.detail[0].startswith("wave_"))
        or (each.op == "descriptor" and each.args[0].constant is None)
        for each in program.instructions()
    )
