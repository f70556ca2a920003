"""Compiled libraries with their shader tables, which dispatch rays in place of groups."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from shaderbuild_backend_spirv.index import Index
from shaderbuild_gpusim import fields
from shaderbuild_gpusim.compute import MAX_THREADS, Triple, triple
from shaderbuild_gpusim.events import Observer
from shaderbuild_gpusim.findings import Finding
from shaderbuild_gpusim.ir import Program, Slot, Unsupported
from shaderbuild_gpusim.machine import BindingError
from shaderbuild_gpusim.rays import dxil, linking, spirv
from shaderbuild_gpusim.rays.pipeline import Entry, Pipeline
from shaderbuild_gpusim.rays.schema import HitGroup, Rays
from shaderbuild_gpusim.shader import Shader
from shaderbuild_gpusim.sites import Site, located, nearest
from shaderbuild_gpusim.storage import Table
from shaderbuild_reflect.model import EntryPoint

ORDINALS = 1 << 32
"""The nth library's ordinals start at n times this."""

# In place of a shader's usual decoder. One that a debugger has set is kept.
_DECODERS: dict[object, Callable[..., Any]] = {
    kind.__bases__[0]: kind for kind in (dxil.Decoder, spirv.Decoder)
}


class Library(Shader):
    """A shader of one of the `others` goes by `label:name`, or by its name if that is enough."""

    def __init__(self, first: Shader, rays: Rays, others: Mapping[str, Shader]) -> None:
        self._parts = [first, *others.values()]
        for part in self._parts:
            if (stage := part.reflection.stage) != "library":
                raise BindingError(f"`rays` is for libraries, and this is a {stage} shader")
            if part.reflection.target != first.reflection.target:
                raise BindingError("a pipeline's libraries must all be for one target")
        super().__init__(first.binary, linking.merged([part.reflection for part in self._parts]))
        self._prefixes = ["", *(f"{label}:" for label in others)]
        self._used: dict[str, tuple[int, EntryPoint]] = {}  # with the number of its library
        self._entries: dict[Program, dict[str, Entry]] = {}
        self._rays = self._resolved(rays)

    def grid(self, groups: Sequence[int]) -> Triple:
        if not 1 <= len(groups) <= 3 or min(groups) < 1 or math.prod(groups) > MAX_THREADS:
            raise BindingError(
                f"a dispatch has 1 to {MAX_THREADS:,} rays along up to three axes, "
                f"not {list(groups)}"
            )
        return triple(groups)

    def program(self, constants: Mapping[str, float] | None = None) -> Program:
        """All the shaders' blocks together, which serves for analysis."""
        if (key := self._specialization(constants)) not in self._programs:
            entries = {name: self._decode(*used, constants) for name, used in self._used.items()}
            whole = Program.joined([entry.program for entry in entries.values()])
            self._programs[key] = whole
            self._entries[whole] = entries
        return self._programs[key]

    def located(self, findings: Sequence[Finding]) -> list[Finding]:
        def site(ordinal: int) -> Site:
            return nearest(self._parts[ordinal // ORDINALS].sites, ordinal % ORDINALS)

        return located(findings, site)

    def _decode(
        self, number: int, point: EntryPoint, constants: Mapping[str, float] | None
    ) -> Entry:
        part, first = self._parts[number], number * ORDINALS
        kind = _DECODERS.get(part.decoder, part.decoder)
        try:
            if isinstance(module := part._module, Index):
                entry = spirv.decode(module, dict(part._specialization(constants)), point, kind)
            else:
                entry = dxil.decode(module, point, kind)
        except Unsupported as error:
            error.ordinal = first + (error.ordinal or 0)
            raise
        for block in entry.program.blocks:
            block.ordinal += first
            for instruction in block.instructions:
                instruction.ordinal += first
        return entry

    def _run(
        self,
        program: Program,
        grid: Triple,
        wave_size: int,
        max_steps: int,
        tables: Mapping[Slot, Table],
        observers: Sequence[Observer],
    ) -> None:
        own = [linking.tables_for(each.reflection, self.reflection, tables) for each in self._parts]
        by_shader = {name: own[number] for name, (number, _) in self._used.items()}
        pipeline = Pipeline(self._rays, self._entries[program], by_shader, observers, max_steps)
        pipeline.dispatch(grid, wave_size)

    def _resolved(self, rays: Rays) -> Rays:
        """With each shader's full name."""
        starts = self._of_stage("raygeneration")
        if not rays.generation and len(starts) != 1:
            raise BindingError(
                f"there are {len(starts)} ray generation shaders: name one in `rays.generation`"
            )
        return replace(
            rays,
            generation=self._use(rays.generation or next(iter(starts)), "raygeneration"),
            miss=[self._use(name, "miss") for name in rays.miss],
            callable=[self._use(name, "callable") for name in rays.callable],
            hit_groups=[
                HitGroup(
                    self._use(group.closest_hit, "closesthit"),
                    self._use(group.any_hit, "anyhit"),
                    self._use(group.intersection, "intersection"),
                )
                for group in rays.hit_groups
            ],
        )

    def _use(self, name: str, stage: str) -> str:
        if not name:
            return name
        known = self._of_stage(stage)
        fitting = [name] if name in known else [n for n in known if known[n][1].name == name]
        if not fitting:
            raise fields.unknown(f"{stage} shader", name, known)
        if fitting[1:]:
            raise BindingError(f"`{name}` could be `{fitting[0]}` or `{fitting[1]}`: write which")
        self._used[fitting[0]] = known[fitting[0]]
        return fitting[0]

    def _of_stage(self, stage: str) -> dict[str, tuple[int, EntryPoint]]:
        return {
            self._prefixes[number] + point.name: (number, point)
            for number, part in enumerate(self._parts)
            for point in part.reflection.entry_points
            if point.stage == stage
        }
