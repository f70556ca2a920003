"""Puts a shader's stages in order, by the products that they need and make."""

import functools
import graphlib
from collections.abc import Sequence
from typing import NamedTuple

from shaderbuild.api import Shader, Stage
from shaderbuild.errors import UsageError

GIVEN = ("source", "defines", "path")
"""Products that come from the manifest. They go into keys by value."""


class _Wiring(NamedTuple):
    """What decides a stage's place in its chain."""

    name: str
    needs: tuple[str, ...]
    makes: tuple[str, ...]
    after: tuple[str, ...]
    optional: bool


def ordered(stages: Sequence[Stage], shader: Shader) -> list[Stage]:
    """A product's makers in their given order, then its rewriters, then its other users."""
    named = {stage.name: stage for stage in stages}
    if len(named) < len(stages):
        raise UsageError(f"two stages have one name among {[stage.name for stage in stages]}")
    if not any("binary" in stage.makes for stage in stages):
        raise UsageError(f"{shader.place}: no plugin builds {shader.suffix} for {shader.target}")
    wiring = (_Wiring(s.name, (*s.needs,), (*s.makes,), (*s.after,), s.optional) for s in stages)
    return [named[name] for name in _order(*wiring)]


@functools.lru_cache(64)
def _order(*stages: _Wiring) -> list[str]:
    named = {stage.name for stage in stages}
    sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for index, stage in enumerate(stages):
        sorter.add(stage.name, *(name for name in stage.after if name in named))
        for product in stage.needs:
            makers = [
                other.name
                for other in stages
                if product in other.makes
                and not (product in stage.makes and product in other.needs)
            ]
            if not (makers or product in GIVEN or stage.optional):
                raise UsageError(f"stage `{stage.name}` needs `{product}`, which no stage makes")
            sorter.add(stage.name, *makers)
        if is_maker(stage):
            earlier = (s for s in stages[:index] if is_maker(s) and s.makes[0] == stage.makes[0])
            sorter.add(stage.name, *(other.name for other in earlier))
    try:
        return list(sorter.static_order())
    except graphlib.CycleError as error:
        raise UsageError(f"stages need each other: {' -> '.join(error.args[1])}") from None


def is_maker(stage: Stage | _Wiring) -> bool:
    """Whether it makes its first product from nothing, rather than rewriting it."""
    return bool(stage.makes) and stage.makes[0] not in stage.needs
