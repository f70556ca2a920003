"""One variant of a case, which can be run on its binaries or on their unoptimised twins."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any

from msgspec.structs import replace

from shaderbuild.api import Request
from shaderbuild.text import decode
from shaderbuild_gpusim.api import Finding, Pipeline, Result, Shader
from shaderbuild_gpusim.cases import given, lines, rays, run, stage
from shaderbuild_gpusim.cases.contents import Loader
from shaderbuild_gpusim.cases.drawing import Drawing
from shaderbuild_gpusim.cases.rounds import Seen, wave_sizes
from shaderbuild_gpusim.cases.schema import Case
from shaderbuild_gpusim.events import Observer
from shaderbuild_gpusim.ir import Unsupported
from shaderbuild_gpusim.rays.library import ORDINALS
from shaderbuild_gpusim.shader import MAX_STEPS
from shaderbuild_gpusim.sites import Site

Chain = tuple[Shader, ...]
"""One target's shaders, in the order in which they run, or its libraries."""


class Untraceable(Exception):
    """The shader is at fault, or the compiler, and not the command line."""


class Subject:
    def __init__(self, request: Request, case: Case, *observers: Observer) -> None:
        """The request is as the `simulate` stage gets it. The observers watch every run."""
        self.case, self._request, self._observers = case, request, observers
        self.read = partial(given.read, request)
        self.shaders = given.shaders_of(request)
        self.chains = case.by_target(self.shaders)
        self.twins: dict[Shader, Shader] = {}
        self._inverts_y = any(p.inverts_y for p in given.pipelines(request, case, self.shaders))
        self._texts: dict[str, list[str]] = {}
        self._linked: dict[Chain, Chain] = {}
        for chain in self.chains:
            self.require(chain)

    def require(self, chain: Chain, aside: str = "") -> None:
        try:
            for shader in self._runnable(chain):
                shader.program(self.case.constants)
        except Unsupported as error:
            raise Untraceable(f"the simulator does not implement {error}{aside}") from None

    def source(self, file: str) -> list[str]:
        if file not in self._texts:
            self._texts[file] = decode(self._request.files.read(file) or b"").split("\n")
        return self._texts[file]

    def text(self, file: str, line: int) -> str:
        return "".join(self.source(file)[line - 1 : line]).strip()

    def wave_size(self, asked: int | None) -> int | None:
        shaders = [shader for chain in self.chains for shader in self._runnable(chain)]
        return asked or (self.case.wave_sizes or wave_sizes(self.case, shaders))[0]

    def run(
        self, chain: Chain, wave_size: int | None, *observers: Observer, slack: int = 1
    ) -> Result:
        """`slack` multiplies the case's `max_steps`."""
        start: Callable[..., Result]
        if chain[0].reflection.stage in ("compute", "library"):
            start = run.dispatcher(self.case, self.loader, self._runnable(chain)[0])
        else:
            inverts_y = self._inverts_y and chain[0].reflection.target == "spirv"
            pipeline = Pipeline(*chain, inverts_y=inverts_y)
            start = Drawing(self.case, [pipeline], self.read).drawer(pipeline)
        steps = slack * (self.case.max_steps or MAX_STEPS)
        observers += self._observers
        return start(wave_size=wave_size, observers=observers, check=False, max_steps=steps)

    def checked(self) -> list[Seen]:
        """What `shaderbuild test` finds."""
        return stage.simulate(self._request, self.case, self.shaders, (), bool)[0]

    def compilation(self, shader: Shader) -> tuple[Request, dict[str, Any]]:
        """A request for a shipped binary's artifact, and the parameters that compiled it."""
        at, request = self.shaders.index(shader), self._request
        return replace(request, inputs=request.members[at]), request.params["compilations"][at]

    def sites(self, shader: Shader, ordinals: Iterable[int]) -> dict[int, Site]:
        """Of a shipped binary's instructions. Those whose line is unknown have none."""
        marks = [Finding(str(n), "warning", "", ordinal=n) for n in set(ordinals)]
        found = lines.with_lines(*self.compilation(shader), shader, marks)
        return {int(each.code): Site("", each.file or "", each.line or 0) for each in found}

    def interfaces(self, chain: Chain) -> dict[str, Any]:
        return run.interfaces(self._runnable(chain))

    @cached_property
    def loader(self) -> Loader:
        known = {name: each for c in self.chains for name, each in self.interfaces(c).items()}
        return Loader(self.case, self.read, known)

    def _runnable(self, chain: Chain) -> Chain:
        """Libraries run as one shader."""
        if stage.casts_rays(self.case, chain) and chain not in self._linked:
            self._linked[chain] = (rays.linked(self.case, chain),)
        return self._linked.get(chain, chain)


def owner(chain: Sequence[Shader], stage: str, ordinal: int) -> tuple[Shader, int]:
    """The shader that has an instruction which a stage ran, and the instruction's number in it."""
    number, own = divmod(ordinal, ORDINALS)
    stages = [shader.reflection.stage for shader in chain]
    return chain[number if stages[0] == "library" else stages.index(stage)], own
