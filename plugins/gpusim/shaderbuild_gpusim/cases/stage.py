"""The stage functions. They run in workers, on the binaries of one variant."""

import pkgutil
from collections.abc import Callable, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from shaderbuild.api import Diagnostic, Request, Result
from shaderbuild_gpusim.api import BindingError, Shader
from shaderbuild_gpusim.cases import auto, diagnostics, given, run
from shaderbuild_gpusim.cases.drawing import Drawing
from shaderbuild_gpusim.cases.locating import Locating
from shaderbuild_gpusim.cases.rounds import Seen
from shaderbuild_gpusim.cases.schema import Case
from shaderbuild_gpusim.events import Observer
from shaderbuild_gpusim.findings import Findings


def run_case(request: Request) -> Result:
    params, shaders = request.params, given.shaders_of(request)
    case, place = given.case_of(request), (params["file"], params["line"])
    checkers = [pkgutil.resolve_name(name) for name in params["checkers"]]
    try:
        seen, products = simulate(
            request, case, shaders, checkers, partial(given.in_source, request)
        )
    except BindingError as error:
        refusal = Diagnostic("bad-case", "error", f"case `{case.name}`: {error}", *place)
        return Result(diagnostics=[refusal])
    if seen:  # finding their lines compiles again, with flags that may crash DXC
        request.so_far([*dict.fromkeys(diagnostics.unplaced(each, case, place) for each in seen)])
    width, locate = len(case.by_target(shaders)), Locating(request, case)
    found = []
    for number in range(1 + len(case.then)):
        own = [each for each in seen if each.source == number]
        stage = slice(number * width, (number + 1) * width)
        compiled = {"compilations": params["compilations"][stage]}
        part = replace(request, members=request.members[stage], params=params | compiled)
        found += diagnostics.placed(part, shaders[stage], own, f"case `{case.name}`", locate)
    in_case = {"file": place[0], "line": place[1]}
    return Result(
        products, [replace(d, **in_case) if d.code == "unexpected-value" else d for d in found]
    )


def casts_rays(case: Case, shaders: Sequence[Shader]) -> bool:
    return bool(case.rays) or shaders[0].reflection.stage == "library"


def simulate(
    request: Request,
    case: Case,
    shaders: Sequence[Shader],
    checkers: Sequence[Callable[[Findings], Observer]],
    in_source: Callable[[str], bool],
) -> tuple[list[Seen], dict[str, bytes]]:
    """The findings and the products. Raises BindingError."""
    read = partial(given.read, request)
    if casts_rays(case, shaders):
        from shaderbuild_gpusim.cases import rays

        return rays.run_case(case, shaders, read, checkers, in_source)
    if shaders[0].reflection.stage == "compute":
        return list(run.run_case(case, shaders, read, checkers=checkers, in_source=in_source)), {}
    drawing = Drawing(case, given.pipelines(request, case, shaders), read)
    seen = list(drawing.run(checkers, in_source))
    return seen, {"pictures": msgspec.msgpack.encode(drawing.pictures)}


def run_auto(request: Request) -> Result:
    """The product `cases` holds a case for each input that showed something."""
    params, shaders = request.params, given.shaders_of(request)
    base = Case(name="", source="", entry=params["entry"], defines=params["defines"])
    try:
        shown = auto.explore(base, shaders)
    except BindingError as error:
        return Result(diagnostics=[Diagnostic("needs-case", "warning", f"not run: {error}")])
    found = [
        d
        for case, seen in shown
        for d in diagnostics.placed(request, shaders, seen, case.name, Locating(request, case))
    ]
    cases = [case for case, seen in shown if any(s.finding.code != "unsupported" for s in seen)]
    return Result({"cases": msgspec.msgpack.encode(cases)} if cases else {}, found)
