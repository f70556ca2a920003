"""A case's `rays` table: the libraries that it runs, and the log that it may ask for."""

from collections.abc import Callable, Sequence

import msgspec

from shaderbuild_gpusim.cases import run
from shaderbuild_gpusim.cases.contents import Loader
from shaderbuild_gpusim.cases.schema import Case
from shaderbuild_gpusim.rays.log import RayLog
from shaderbuild_gpusim.shader import Shader


def log_of(case: Case, libraries: Sequence[Shader], read: Callable[[str], bytes | None]) -> bytes:
    """JSON lines: every invocation on each target, ray by ray, at the case's first wave size."""
    loader, lines = Loader(case, read, run.interfaces(libraries)), []
    for library in libraries:
        log, target = RayLog(), {"target": library.reflection.target}
        wave_size = next(iter(case.wave_sizes), None)
        run.dispatcher(case, loader, library)(wave_size=wave_size, check=False, observers=[log])
        by_ray = sorted(log.invocations, key=lambda each: each["index"][::-1])
        lines += [msgspec.json.encode(target | each) + b"\n" for each in by_ray]
    return b"".join(lines)
