"""Runs one case on a pipeline for each target, at each wave size."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from shaderbuild_gpusim import binding, fields
from shaderbuild_gpusim.api import BindingError, PerInstance, Pipeline, Result
from shaderbuild_gpusim.cases import images, run
from shaderbuild_gpusim.cases.contents import Loader
from shaderbuild_gpusim.cases.datafiles import Read
from shaderbuild_gpusim.cases.mismatch import Side, mismatches
from shaderbuild_gpusim.cases.rounds import Ran, Seen, play, wave_sizes
from shaderbuild_gpusim.cases.schema import Attribute, Case, Contents, Expect, Pictures
from shaderbuild_gpusim.events import Observer
from shaderbuild_gpusim.findings import Findings
from shaderbuild_gpusim.graphics import ports
from shaderbuild_gpusim.graphics.pipeline import Drawn, StageOutput
from shaderbuild_gpusim.ir import U32, Data, Program, Unsupported
from shaderbuild_gpusim.shader import MAX_STEPS
from shaderbuild_reflect.model import Resource


class Drawing:
    """`pictures` has those of each failed image, by target."""

    def __init__(self, case: Case, pipelines: Sequence[Pipeline], read: Read) -> None:
        self._case, self._pipelines, self._read = case, pipelines, read
        self._shaders = [shader for pipeline in pipelines for shader in pipeline.shaders]
        self._loader = Loader(case, read, run.interfaces(self._shaders))
        self.pictures: dict[str, list[Pictures]] = {}

    def run(
        self, checkers: Sequence[Callable[[Findings], Observer]], in_source: Callable[[str], bool]
    ) -> Iterator[Seen]:
        """Raises BindingError."""
        case, pipelines = self._case, []
        for pipeline in self._pipelines:
            try:
                list(pipeline.programs(case.constants))
                pipelines.append(pipeline)
            except Unsupported:
                refusal = pipeline.draw(constants=case.constants)
                for source, findings in enumerate(refusal.by_stage):
                    yield from (Seen(each, pipeline.target, None, source) for each in findings)
        if not pipelines:
            return
        run.check_names(replace(case, expect={}), self._shaders, in_source)
        draws = [partial(self._draw, each, self.drawer(each), checkers) for each in pipelines]
        sizes = wave_sizes(case, [shader for each in pipelines for shader in each.shaders])
        yield from play(sizes, draws, _mismatches)

    def drawer(self, pipeline: Pipeline) -> Callable[..., Drawn]:
        case, loader, first = self._case, self._loader, pipeline.shaders[0].reflection
        vertex_keys = case.attributes or case.indices or case.draw.vertices
        if case.dispatch if first.stage == "vertex" else vertex_keys:
            raise BindingError(
                "`attributes`, `indices` and `draw.vertices` are for a vertex shader, "
                "and `dispatch` is for the others"
            )
        resources = run.interfaces(pipeline.shaders)
        used = {name for shader in pipeline.shaders for name in binding.names(shader.reflection)}
        types = {each.semantic: each.type for each in first.entry_points[0].inputs}
        return partial(
            pipeline.draw,
            case.draw,
            {name: loader.bind(name, resources.get(name)) for name in case.bind if name in used},
            attributes={
                name: self._attribute(name, a, types) for name, a in case.attributes.items()
            },
            indices=case.indices and self._array(case.indices, U32, "indices"),
            groups=case.dispatch or [1],
            constants=case.constants,
            addressed=loader.addressed(),
            max_steps=case.max_steps or MAX_STEPS,
        )

    def _attribute(self, name: str, spec: Attribute, types: dict[str, str]) -> Any:
        kind = types.get(ports.semantic(name), "float32").replace("bool", "uint32")
        data = self._array(spec, np.dtype(f"{np.dtype(kind).kind}4"), f"attributes.{name}")
        if spec.channels and data.size % spec.channels == 0:
            data = data.reshape(-1, spec.channels)
        elif spec.channels:
            raise BindingError(f"attributes.{name} is not a whole number of rows")
        return PerInstance(data) if spec.per_instance else data

    def _array(self, spec: Contents, type: np.dtype[Any], place: str) -> Data:
        if spec.data is None and not spec.file:
            raise BindingError(f"{place} needs `data` or a `file`")
        return self._loader.array(spec, type, place)

    def _unmet(self, pipeline: Pipeline, result: Drawn) -> Iterator[str]:
        case, resources, plain = self._case, run.interfaces(pipeline.shaders), {}
        for given, spec in case.expect.items():
            name = given if given in case.bind else result.key(given)
            if name not in result.resources and name not in case.bind:
                raise fields.unknown("output or binding", given, result.resources)
            if isinstance(spec, Expect) and spec.image and name in result.resources:
                yield from self._image(given, spec, result[name], pipeline.target)
                continue
            plain[name] = spec
            if name in result.outputs:  # so that a row keeps together when it is sorted
                row = result[name].shape[-1] * result[name].itemsize
                resources[name] = Resource(name, "structured_buffer", 0, 0, stride=row)
                if isinstance(spec, Expect) and (message := self._miscount(name, spec, result)):
                    del plain[name]
                    yield message
        yield from run.unmet(replace(case, expect=plain), self._loader, result, resources)

    def _miscount(self, name: str, spec: Expect, result: Drawn) -> str:
        """How much a stage puts out is the shader's doing, and no fault of the case."""
        found = result[name]
        size = (spec.start or 0) + self._array(spec, found.dtype, f"expect.{name}").size
        fits = size == found.size if spec.start is None else size <= found.size
        return "" if fits else f"`{name}` has {found.size:,} values, not {size:,}"

    def _image(self, name: str, spec: Expect, actual: Data, target: str) -> Iterator[str]:
        path, expected = (spec.image or "").replace("\\", "/"), None
        if self._read(path) is not None:
            expected = self._loader.array(Contents(file=path), None, f"expect.{name}")
        if failure := images.compare(name, spec, actual, expected):
            self.pictures.setdefault(target, []).append(failure[1])
            yield f"{failure[0]}; `shaderbuild test` writes the pictures, and `--update` accepts"

    def _draw(
        self,
        pipeline: Pipeline,
        draw: Callable[..., Drawn],
        checkers: Sequence[Callable[[Findings], Observer]],
        wave_size: int | None,
    ) -> Ran:
        result = draw(wave_size=wave_size, checkers=checkers)
        compared = {n: each for n, each in result.resources.items() if n not in result.matrices}

        def rerun(observer: Observer) -> Result:
            moved = draw(wave_size=wave_size, check=False, observers=[observer])
            moved.finished &= not _resized(result, moved)
            return moved

        side = Side(
            pipeline.target,
            Program.joined(list(pipeline.programs(self._case.constants))),
            run.interfaces(pipeline.shaders),
            Result(compared, result.findings, result.finished),
            rerun,
        )
        return Ran(side, result.by_stage, self._unmet(pipeline, result))


def _resized(a: Result, b: Result) -> list[str]:
    shared = sorted(a.resources.keys() & b.resources.keys())
    return [name for name in shared if _size(a, name) != _size(b, name)]


def _size(result: Result, name: str) -> int:
    """Of a stage's output. A bound resource may differ in its layout, but not in its rows."""
    found = result.resources[name]
    return len(found.data) if isinstance(found, StageOutput) else 0


def _mismatches(sides: Sequence[Side]) -> Iterator[str]:
    if resized := _resized(sides[0].result, sides[1].result):
        counts = (f"{len(side.result[resized[0]]):,} in {side.target}" for side in sides)
        yield f"the number of rows of `{resized[0]}` is {' and '.join(counts)}"
    else:
        yield from mismatches(sides, threads=2)
