"""Draw with a pipeline of shaders, and get arrays and findings."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from shaderbuild_gpusim import binding, fields
from shaderbuild_gpusim.checkers.uniformity import Uniformity
from shaderbuild_gpusim.events import Observer
from shaderbuild_gpusim.executor import StepLimit
from shaderbuild_gpusim.findings import Finding, Findings
from shaderbuild_gpusim.graphics import mesh, pixel, ports, primitives, vertex
from shaderbuild_gpusim.graphics.checkers import StageBounds, StageRaces, StageUndefined
from shaderbuild_gpusim.graphics.geometry import Geometry
from shaderbuild_gpusim.graphics.runner import Runner
from shaderbuild_gpusim.graphics.state import Draw
from shaderbuild_gpusim.graphics.targets import Targets
from shaderbuild_gpusim.ir import U32, Data, Program, Unsupported
from shaderbuild_gpusim.machine import BindingError
from shaderbuild_gpusim.results import Result, endless, unsupported
from shaderbuild_gpusim.shader import Options, Shader
from shaderbuild_gpusim.storage import Memory

_CHAINS = re.compile(
    r"(vertex( hull domain)?( geometry)?|(amplification )?mesh)( pixel)?|amplification"
)
GROUPS = "DISPATCHMESH0"
"""The result that holds the counts which each amplification group gave."""


class StageOutput(Memory):
    """A row for each vertex, primitive or amplification group."""


class Drawn(Result):
    """`result[name]` is also a target, or what the last stage before the rasteriser put out."""

    def __init__(self, stages: int) -> None:
        self.resources: dict[str, Any] = {}
        self.by_stage: list[list[Finding]] = [[] for _ in range(stages)]
        self.findings, self.finished = [], False
        self.geometry: Geometry | None = None
        self.outputs: set[str] = set()  # the names that are not the shaders' resources
        self.matrices: set[str] = set()  # outputs whose rows the two targets cut differently

    def __getitem__(self, name: str) -> Data:
        return super().__getitem__(self.key(name))

    def key(self, name: str) -> str:
        return name if name in self.resources else ports.semantic(name)


def _checked(draw: Draw) -> Draw:
    try:
        return msgspec.convert(msgspec.to_builtins(draw, enc_hook=np.generic.item), Draw)
    except msgspec.ValidationError as error:
        raise BindingError(f"draw: {error}") from None


class Pipeline:
    """Shaders for one target, in the order in which they run.

    `inverts_y` undoes `-fvk-invert-y`, as the viewport that goes with that flag does.
    """

    def __init__(self, *shaders: Shader, inverts_y: bool = False) -> None:
        self.shaders, self.inverts_y = shaders, inverts_y
        self._stages = [shader.reflection.stage for shader in shaders]
        if len({shader.reflection.target for shader in shaders}) != 1:
            raise BindingError("a pipeline's shaders must all be for one target")
        self.target = shaders[0].reflection.target

    def programs(self, constants: Mapping[str, float] | None = None) -> Iterator[Program]:
        """Raises Unsupported at the shader that is."""
        yield from (shader.program(constants) for shader in self.shaders)
        if not _CHAINS.fullmatch(" ".join(self._stages)):
            raise BindingError(
                f"no pipeline has the stages {', '.join(self._stages)}: it starts with a vertex, "
                "amplification or mesh shader as `source`, and `then` has the rest in order"
            )

    def draw(
        self,
        draw: Draw | None = None,
        bind: Mapping[str, Any] | None = None,
        *,
        attributes: Mapping[str, Any] | None = None,
        indices: Data = None,
        groups: Sequence[int] = (1, 1, 1),
        **keywords: Any,
    ) -> Drawn:
        """Run once, with `Options`. `groups` is for a mesh pipeline. Raises BindingError."""
        options = Options(**keywords)
        constants, wave_size, max_steps = options.constants, options.wave_size, options.max_steps
        result, programs = Drawn(len(self.shaders)), list[Program]()
        findings = [Findings() for _ in self.shaders]
        inputs = (_checked(draw or Draw()), attributes or {}, indices, groups)

        def run(result: Drawn, watching: Sequence[Sequence[Observer]]) -> None:
            bindings = list(self._bindings(bind or {}, constants, options.addressed))
            runners = [
                Runner(program, bound.tables, own, found, shader.wave_size(wave_size), max_steps)
                for shader, program, bound, own, found in zip(
                    self.shaders, programs, bindings, watching, findings, strict=True
                )
            ]
            for bound in bindings:
                result.resources |= bound.by_name
            with np.errstate(all="ignore"):
                self._run(result, runners, *inputs)

        try:
            for program in self.programs(constants):
                programs.append(program)
            bounds, kinds = [*map(StageBounds, findings)], (StageRaces, Uniformity, StageUndefined)
            pairs = list(zip(findings, bounds, strict=True))
            run(result, [options.watching(found, own, *kinds) for found, own in pairs])
            if any(each.overreads for each in bounds):
                run(Drawn(0), [[StageUndefined(found, own.overreads)] for found, own in pairs])
            result.finished = True
        except Unsupported as error:
            findings[min(len(programs), len(findings) - 1)].add(unsupported(error))
        except StepLimit as limit:
            assert isinstance(limit.frame.machine, Runner)
            limit.frame.machine.findings.add(endless(limit, max_steps))
        result.by_stage = [s.located(list(f)) for s, f in zip(self.shaders, findings, strict=True)]
        result.findings = [finding for own in result.by_stage for finding in own]
        return result

    def _bindings(
        self, bind: Mapping[str, Any], constants: Mapping[str, float], addressed: Mapping[str, Any]
    ) -> Iterator[binding.Bindings]:
        """Stages share all but their constant buffers, which each lays out for itself."""
        names = [binding.names(shader.reflection) for shader in self.shaders]
        for name in bind.keys() - (known := set[str]().union(*names)):
            raise fields.unknown("binding", name, known)
        shared: dict[int, Any] = {}
        for shader, own in zip(self.shaders, names, strict=True):
            given = {name: value for name, value in {**constants, **bind}.items() if name in own}
            made = binding.Bindings(shader.reflection, given, addressed, shared)
            values = [*addressed.values()]
            for name, resource in binding.interface(shader.reflection).items():
                if resource.kind != "constant_buffer" and name in given:
                    values += given[name] if resource.is_array else [given[name]]
            shared |= {id(each): made.made[id(each)] for each in values if id(each) in made.made}
            yield made

    def _run(self, result: Drawn, runners: Sequence[Runner], draw: Draw, *inputs: Any) -> None:
        if draw.domain_locations and self._stages[-1] != "domain":
            raise BindingError(
                "`draw.domain_locations` needs a pipeline that ends with a domain shader, "
                f"not a {self._stages[-1]} shader"
            )
        stages, outputs = dict(zip(self._stages, runners, strict=True)), dict[str, Data]()
        shading = stages.get("pixel")
        targets = Targets(draw, shading.ports) if shading else None
        wanted = {a.ports.stage: b.reads() for a, b in itertools.pairwise(runners)}.get
        attributes, indices, groups = inputs
        geometry: Geometry | None = None
        if "vertex" in stages:
            geometry = vertex.run(stages["vertex"], draw, attributes, indices, wanted("vertex"))
            if "hull" in stages:
                both = stages["hull"], stages["domain"]
                given = draw.domain_locations
                geometry = primitives.tessellate(*both, geometry, given, wanted("domain"))
            if "geometry" in stages:
                geometry = primitives.expand(stages["geometry"], geometry, wanted("geometry"))
        else:
            grid = self.shaders[0].grid(groups)
            tasks = mesh.Tasks(np.array([grid]))
            if "amplification" in stages:
                tasks = mesh.amplify(stages["amplification"], grid)
                outputs[GROUPS] = tasks.grids.astype(U32)
            for shader in self.shaders:
                if limits := shader.reflection.entry_points[0].mesh:
                    geometry = mesh.run(stages["mesh"], limits, tasks, wanted("mesh"))
        if geometry:
            if self.inverts_y and ports.POSITION in geometry.vertices:
                geometry.vertices[ports.POSITION][:, 1] *= -1
            result.geometry = geometry
            outputs |= geometry.vertices | geometry.primitives
            result.matrices = {c.semantic for o in geometry.outputs if o.matrix for c in o.cells}
        made: dict[str, Memory] = {name: StageOutput(name, rows) for name, rows in outputs.items()}
        if geometry and shading and targets:
            if ports.POSITION not in geometry.vertices:
                raise BindingError("the stage before the pixel shader has no SV_Position")
            pixel.PixelStage(shading, geometry, draw, self.target == "spirv").run(targets)
            made |= targets.resolved()
        result.outputs = made.keys() - result.resources.keys()
        result.resources = made | result.resources
