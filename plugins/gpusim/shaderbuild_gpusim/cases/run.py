"""Runs one case on one variant's binaries, at each wave size."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import filterfalse
from typing import Any

from shaderbuild_gpusim import binding, fields
from shaderbuild_gpusim.api import BindingError, Draw, Result, Shader
from shaderbuild_gpusim.cases import expectations
from shaderbuild_gpusim.cases.contents import Loader
from shaderbuild_gpusim.cases.datafiles import Read
from shaderbuild_gpusim.cases.mismatch import Side, mismatches
from shaderbuild_gpusim.cases.rounds import Ran, Seen, play, wave_sizes
from shaderbuild_gpusim.cases.schema import Case
from shaderbuild_gpusim.events import Observer
from shaderbuild_gpusim.findings import Findings
from shaderbuild_gpusim.ir import Unsupported
from shaderbuild_gpusim.results import unsupported
from shaderbuild_gpusim.shader import MAX_STEPS
from shaderbuild_reflect.model import Resource


def run_case(
    case: Case,
    shaders: Sequence[Shader],
    read: Read,
    watch: Callable[[str], Sequence[Observer]] = lambda target: (),
    compare_all: bool = True,
    checkers: Sequence[Callable[[Findings], Observer]] = (),
    in_source: Callable[[str], bool] = lambda name: False,
) -> Iterator[Seen]:
    """Raises BindingError. Without `compare_all`, an error on one target stops the comparison.

    A name that is `in_source` may be bound though no binary has it, as another variant may.
    """
    refused = list(unsupported_in(shaders, case.constants))
    yield from refused
    shaders = [s for s in shaders if all(s.reflection.target != each.target for each in refused)]
    if not shaders:
        return
    if case.then or case.attributes or case.indices or case.draw != Draw():
        raise BindingError("a dispatch takes no `then`, `draw`, `attributes` or `indices`")
    check_names(case, shaders, in_source)
    loader = Loader(case, read, interfaces(shaders))
    dispatches = {shader: dispatcher(case, loader, shader) for shader in shaders}

    def run(shader: Shader, wave_size: int | None) -> Ran:
        target, resources = shader.reflection.target, binding.interface(shader.reflection)
        dispatch = partial(dispatches[shader], wave_size=wave_size)
        result = dispatch(observers=watch(target), checkers=checkers)
        program, rerun = shader.program(case.constants), partial(_rerun, dispatch)
        side = Side(target, program, resources, result, rerun)
        return Ran(side, [result.findings], unmet(case, loader, result, resources))

    def differences(sides: Sequence[Side]) -> Iterator[str]:
        if compare_all or not any(side.result.errors for side in sides):
            threads = math.prod(case.dispatch) * math.prod(sides[0].program.group_size)
            yield from mismatches(sides, threads)

    yield from play(wave_sizes(case, shaders), [partial(run, s) for s in shaders], differences)


def interfaces(shaders: Sequence[Shader]) -> dict[str, Resource]:
    return {k: v for shader in shaders for k, v in binding.interface(shader.reflection).items()}


def unsupported_in(shaders: Sequence[Shader], constants: Mapping[str, float]) -> Iterator[Seen]:
    for shader in shaders:
        try:
            shader.program(constants)
        except Unsupported as error:
            yield Seen(shader.located([unsupported(error)])[0], shader.reflection.target, None)


def _rerun(run: Callable[..., Result], observer: Observer) -> Result:
    return run(check=False, observers=[observer])


def unmet(
    case: Case, loader: Loader, result: Result, resources: Mapping[str, Resource]
) -> Iterator[str]:
    """The expected resources that the compiler dropped stay as they were bound."""
    dropped = {name: loader.unused(name) for name in case.expect if name not in result.resources}
    whole = Result({**result.resources, **dropped}, result.findings, result.finished)
    yield from expectations.unmet(case, loader, whole, resources)


def check_names(case: Case, shaders: Sequence[Shader], in_source: Callable[[str], bool]) -> None:
    for name in case.expect.keys() - case.bind.keys() - case.addressed.keys():
        raise BindingError(f"expect.{name}: nothing is bound to `{name}`")
    known = {name for shader in shaders for name in binding.names(shader.reflection)}
    for name in filterfalse(in_source, sorted(case.bind.keys() - known)):
        raise fields.unknown("binding", name, known)
    constants = {name for shader in shaders for name in shader.constants}
    for name in filterfalse(in_source, sorted(case.constants.keys() - constants)):
        raise fields.unknown("specialization constant", name, constants)
    binding.require((shader.reflection for shader in shaders), {*case.bind, *case.constants})


def dispatcher(case: Case, loader: Loader, shader: Shader) -> Callable[..., Result]:
    shader.grid(case.dispatch or [1])  # before any data is made for it
    resources = binding.interface(shader.reflection)
    used = binding.names(shader.reflection)
    bind: dict[str, Any] = {n: loader.bind(n, resources.get(n)) for n in case.bind if n in used}
    return partial(
        shader.dispatch,
        case.dispatch or [1],
        bind,
        constants={name: case.constants[name] for name in case.constants.keys() & shader.constants},
        addressed=loader.addressed(),
        max_steps=case.max_steps or MAX_STEPS,
    )
