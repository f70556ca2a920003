"""Runs a case that dispatches rays."""

from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from shaderbuild_gpusim.cases import run
from shaderbuild_gpusim.cases.contents import Loader
from shaderbuild_gpusim.cases.datafiles import Read
from shaderbuild_gpusim.cases.rounds import Seen
from shaderbuild_gpusim.cases.schema import Case
from shaderbuild_gpusim.events import Observer
from shaderbuild_gpusim.findings import Findings
from shaderbuild_gpusim.rays.library import ORDINALS
from shaderbuild_gpusim.rays.log import RayLog
from shaderbuild_gpusim.rays.schema import Rays
from shaderbuild_gpusim.shader import Shader


def run_case(
    case: Case,
    shaders: Sequence[Shader],
    read: Read,
    checkers: Sequence[Callable[[Findings], Observer]],
    in_source: Callable[[str], bool],
) -> tuple[list[Seen], dict[str, bytes]]:
    """`shaders` go by library, then by target. Gives the findings, and the products."""
    libraries = [linked(case, own) for own in case.by_target(shaders)]
    products = {}
    # Before the case itself, which would run every ray of a dispatch that is too large to log.
    if case.rays and case.rays.log:
        run.check_names(case, libraries, in_source)
        products["rays"] = _log(case, libraries, read)
    seen, whole = [], replace(case, then=[])
    for each in run.run_case(whole, libraries, read, checkers=checkers, in_source=in_source):
        finding, number = each.finding, 0
        if finding.ordinal is not None:
            number, ordinal = divmod(finding.ordinal, ORDINALS)
            theirs, other = divmod(-1 if finding.other is None else finding.other, ORDINALS)
            finding = replace(finding, ordinal=ordinal, other=other if theirs == number else None)
        seen.append(each._replace(finding=finding, source=number))
    return seen, products


def linked(case: Case, libraries: Sequence[Shader]) -> Shader:
    """From one target's."""
    labels = [each if isinstance(each, str) else each.source for each in case.then]
    others = dict(zip(labels, libraries[1:], strict=True))
    return libraries[0].with_rays(case.rays or Rays(), others)


def _log(case: Case, libraries: Sequence[Shader], read: Read) -> bytes:
    """JSON lines: every invocation on each target, ray by ray, at the case's first wave size."""
    loader, lines = Loader(case, read, run.interfaces(libraries)), []
    for library in libraries:
        log, target = RayLog(), {"target": library.reflection.target}
        wave_size = next(iter(case.wave_sizes), None)
        run.dispatcher(case, loader, library)(wave_size=wave_size, check=False, observers=[log])
        by_ray = sorted(log.invocations, key=lambda each: each["index"][::-1])
        lines += [msgspec.json.encode(target | each) + b"\n" for each in by_ray]
    return b"".join(lines)
