"""A compiled library with its shader tables, which dispatches rays in place of groups."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from shaderbuild_backend_spirv.index import Index
from shaderbuild_gpusim import fields
from shaderbuild_gpusim.compute import Triple
from shaderbuild_gpusim.events import Observer
from shaderbuild_gpusim.ir import Program, Slot
from shaderbuild_gpusim.machine import BindingError
from shaderbuild_gpusim.rays import dxil, spirv
from shaderbuild_gpusim.rays.pipeline import Entry, Pipeline
from shaderbuild_gpusim.rays.schema import Rays
from shaderbuild_gpusim.shader import MAX_THREADS, Shader
from shaderbuild_gpusim.storage import Table
from shaderbuild_reflect.model import Reflection


class Library(Shader):
    """Raises BindingError if `rays` names a shader that the library lacks."""

    def __init__(
        self,
        artifact: bytes | str | os.PathLike[str],
        rays: Rays,
        reflection: Reflection | None = None,
        dxc_path: str = "",
    ) -> None:
        super().__init__(artifact, reflection, dxc_path)
        self._points = {each.name: each for each in self.reflection.entry_points}
        starts = self._of_stage("raygeneration")
        if not rays.generation and len(starts) != 1:
            raise BindingError(
                f"the binary has {len(starts)} ray generation shaders, and `rays.generation` "
                "must name one"
            )
        self._rays = replace(rays, generation=rays.generation or starts[0])
        for name, stage in _named(self._rays):
            if name and name not in self._of_stage(stage):
                raise fields.unknown(f"{stage} shader", name, self._of_stage(stage))
        self._entries: dict[Program, dict[str, Entry]] = {}

    def grid(self, groups: Sequence[int]) -> Triple:
        if not 1 <= len(groups) <= 3 or min(groups) < 1 or math.prod(groups) > MAX_THREADS:
            raise BindingError(
                f"a dispatch has 1 to {MAX_THREADS:,} rays along up to three axes, "
                f"not {list(groups)}"
            )
        x, y, z = (*map(int, groups), 1, 1)[:3]
        return x, y, z

    def program(self, constants: Mapping[str, float] | None = None) -> Program:
        """All the shaders' blocks together, which serves for analysis."""
        if (key := self._specialization(constants)) not in self._programs:
            self._programs[key] = self._decode(dict(key))
        return self._programs[key]

    def _decode(self, specialization: Mapping[int, float]) -> Program:
        module = self._module
        entries = {
            name: spirv.decode(module, specialization, self._points[name])
            if isinstance(module, Index)
            else dxil.decode(module, name, stage)
            for name, stage in dict(_named(self._rays)).items()
            if name
        }
        programs = [entry.program for entry in entries.values()]
        whole = Program(
            [block for program in programs for block in program.blocks],
            [variable for program in programs for variable in program.variables],
        )
        self._entries[whole] = entries
        return whole

    def _run(
        self,
        program: Program,
        grid: Triple,
        wave_size: int,
        max_steps: int,
        tables: Mapping[Slot, Table],
        observers: Sequence[Observer],
    ) -> None:
        pipeline = Pipeline(self._rays, self._entries[program], tables, observers, max_steps)
        pipeline.dispatch(grid, wave_size)

    def _of_stage(self, stage: str) -> list[str]:
        return [name for name, point in self._points.items() if point.stage == stage]


def _named(rays: Rays) -> Iterator[tuple[str, str]]:
    yield rays.generation, "raygeneration"
    yield from ((name, "miss") for name in rays.miss)
    yield from ((name, "callable") for name in rays.callable)
    for group in rays.hit_groups:
        yield group.closest_hit, "closesthit"
        yield group.any_hit, "anyhit"
        yield group.intersection, "intersection"
