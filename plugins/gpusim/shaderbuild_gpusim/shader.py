"""Load a compiled shader, bind arrays, dispatch, and get arrays and findings."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from shaderbuild_backend_dxil.module import Module
from shaderbuild_backend_spirv import module as spirv_module
from shaderbuild_backend_spirv.index import Index
from shaderbuild_frontend_hlsl import dxc, locate
from shaderbuild_gpusim import binding, compute, fields
from shaderbuild_gpusim.checkers.alignment import Alignment
from shaderbuild_gpusim.checkers.bounds import Bounds
from shaderbuild_gpusim.checkers.races import Races
from shaderbuild_gpusim.checkers.undefined import Undefined
from shaderbuild_gpusim.checkers.uniformity import Uniformity
from shaderbuild_gpusim.dxil import decoder as dxil_decoder
from shaderbuild_gpusim.dxil import listing as dxil_listing
from shaderbuild_gpusim.events import Observer, instrumented
from shaderbuild_gpusim.executor import Executable, StepLimit
from shaderbuild_gpusim.findings import Finding, Findings, Stopped
from shaderbuild_gpusim.graphics.helpers import with_helpers
from shaderbuild_gpusim.ir import Program, Slot, Unsupported
from shaderbuild_gpusim.machine import BindingError, Machine
from shaderbuild_gpusim.rays.schema import Rays
from shaderbuild_gpusim.results import Result, endless, unsupported
from shaderbuild_gpusim.sites import Site, located, nearest
from shaderbuild_gpusim.spirv import decoder as spirv_decoder
from shaderbuild_gpusim.spirv import listing as spirv_listing
from shaderbuild_gpusim.storage import Table
from shaderbuild_reflect.model import Reflection
from shaderbuild_reflect.read import reflect

WAVE_SIZES = (4, 8, 16, 32, 64, 128)
MAX_STEPS = 1_000_000
_STAGES = ("compute", "vertex", "hull", "domain", "geometry", "amplification", "mesh", "pixel")


class Options(Struct, frozen=True):
    """The keywords that `Shader.dispatch` and `Pipeline.draw` share."""

    wave_size: int | None = None
    constants: Mapping[str, float] = {}
    addressed: Mapping[str, Any] = {}
    check: bool = True
    max_steps: int = MAX_STEPS
    observers: Sequence[Observer] = ()
    checkers: Sequence[Callable[[Findings], Observer]] = ()

    def watching(
        self, findings: Findings, bounds: Bounds, *kinds: Callable[[Findings], Observer]
    ) -> list[Observer]:
        """The observers, with the built-in checkers and the caller's if it is to be checked."""
        if not self.check:
            return [*self.observers]
        kinds = (Alignment, *kinds, *self.checkers)
        return [*self.observers, bounds, *(kind(findings) for kind in kinds)]


class Shader:
    """A DXIL container or a SPIR-V module, given as bytes or as a path."""

    def __init__(
        self,
        artifact: bytes | str | os.PathLike[str],
        reflection: Reflection | None = None,
        dxc_path: str = "",
    ) -> None:
        self.binary = artifact if isinstance(artifact, bytes) else Path(artifact).read_bytes()
        self._dxc_path = dxc_path
        is_spirv = self.binary.startswith(spirv_module.MAGIC)
        self.reflection = reflection or reflect(self.binary, None if is_spirv else self._compiler)
        # A debugger puts a subclass here, which sees the names that the IR has no place for.
        self.decoder: Callable[..., Any] = (spirv_decoder if is_spirv else dxil_decoder).Decoder
        self._programs: dict[tuple[tuple[int, float], ...], Program] = {}

    @property
    def wave_sizes(self) -> list[int]:
        """Those that `[WaveSize]` allows."""
        least, most = self.reflection.entry_points[0].wave_size or (0, max(WAVE_SIZES))
        return [size for size in WAVE_SIZES if least <= size <= most]

    @property
    def constants(self) -> set[str]:
        """The names that `dispatch` takes as `constants`."""
        named = {each.name for each in self.reflection.specialization_constants}
        return named | binding.loose_globals(self.reflection)

    def twin(self, binary: bytes) -> "Shader":
        """The same shader, compiled again with debug info."""
        return Shader(binary, self.reflection, self._dxc_path)

    def with_rays(self, rays: Rays, others: Mapping[str, "Shader"] | None = None) -> "Shader":
        """A library with its shader tables and other libraries. Its `dispatch` launches rays."""
        from shaderbuild_gpusim.rays.library import Library

        return Library(self, rays, others or {})

    def program(self, constants: Mapping[str, float] | None = None) -> Program:
        """Raises Unsupported."""
        key = self._specialization(constants)
        if key not in self._programs:
            if self.reflection.stage not in _STAGES:
                raise Unsupported(f"a {self.reflection.stage} shader")
            entry = self.reflection.entry_points[0]
            if isinstance(self._module, Index):
                program = spirv_decoder.decode(self._module, entry, dict(key), self.decoder)
            else:
                program = dxil_decoder.decode(self._module, entry, self.decoder)
            program.group_size = size = entry.group_size or (1, 1, 1)
            program.square_quads &= size[0] % 2 == size[1] % 2 == 0
            if entry.stage == "pixel" and program.ports:
                program = with_helpers(program, program.ports.helpers_in_waves)
            self._programs[key] = program
        return self._programs[key]

    def dispatch(
        self,
        groups: Sequence[int] = (1, 1, 1),
        bind: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> Result:
        """Run once, with `Options`. The arrays in `bind` are unchanged. Raises BindingError."""
        options = Options(**keywords)
        grid, wave_size = self.grid(groups), self.wave_size(options.wave_size)
        constants, max_steps = options.constants, options.max_steps
        for name in constants.keys() - self.constants:
            raise fields.unknown("specialization constant", name, self.constants)
        loose = binding.loose_globals(self.reflection) & constants.keys()
        bind = {**{name: constants[name] for name in loose}, **(bind or {})}
        findings, finished = Findings(), False
        try:
            decoded = self.program(constants)
        except Unsupported as error:
            return Result({}, self.located([unsupported(error)]), finished)
        if self.reflection.stage not in ("compute", "library"):
            raise BindingError(f"a {self.reflection.stage} shader is drawn with, not dispatched")

        def run(bindings: binding.Bindings, watching: Sequence[Observer]) -> None:
            self._run(decoded, grid, wave_size, max_steps, bindings.tables, watching)

        fresh = partial(binding.Bindings, self.reflection, bind, options.addressed)
        bindings, bounds = fresh(), Bounds(findings)
        try:
            run(bindings, options.watching(findings, bounds, Races, Uniformity, Undefined))
            if bounds.overreads:
                # Following every loaded value would slow all the runs that have no such read.
                run(fresh(), [Undefined(findings, bounds.overreads)])
            finished = True
        except Stopped as fault:
            findings.add(fault.finding)
        except StepLimit as limit:
            findings.add(endless(limit, max_steps))
        return Result(bindings.by_name, self.located(list(findings)), finished)

    def located(self, findings: Sequence[Finding]) -> list[Finding]:
        sites = self.sites if findings and any(each.line for each in self.sites) else []
        return located(findings, partial(nearest, sites))

    @cached_property
    def sites(self) -> list[Site]:
        """By ordinal. They have files and lines only if the binary has debug info."""
        module = self._module
        if isinstance(module, Index):
            return spirv_listing.sites(module)
        return dxil_listing.sites(module)

    def _specialization(
        self, constants: Mapping[str, float] | None
    ) -> tuple[tuple[int, float], ...]:
        return tuple(
            (each.id, fields.numbers(constants[each.name], np.dtype(each.type), each.name).item())
            for each in self.reflection.specialization_constants
            if constants and each.name in constants
        )

    def _run(
        self,
        program: Program,
        grid: compute.Triple,
        wave_size: int,
        max_steps: int,
        tables: Mapping[Slot, Table],
        observers: Sequence[Observer],
    ) -> None:
        program = instrumented(program, observers)
        executable, machine = Executable(program), Machine(program, tables, observers)
        for batch in compute.batches(executable, grid, wave_size):
            executable.run(machine, batch, max_steps)

    @property
    def _compiler(self) -> dxc.Dxc:
        return dxc.load(self._dxc_path or locate.find_dxc().path)

    @cached_property
    def _module(self) -> Index | Module:
        if self.reflection.target == "spirv":
            return Index(spirv_module.parse(self.binary))
        return Module(self._compiler.disassemble(self.binary))

    def grid(self, groups: Sequence[int]) -> compute.Triple:
        return compute.grid(groups, math.prod(self.reflection.entry_points[0].group_size or ()))

    def wave_size(self, asked: int | None) -> int:
        allowed = self.wave_sizes
        if asked is not None and asked not in allowed:
            raise BindingError(f"the wave size must be one of {allowed}, not {asked}")
        return asked or (32 if 32 in allowed else allowed[0])
