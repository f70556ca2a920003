"""Finds the case and the variant to look into, builds it, and runs it on any of its binaries."""

import contextlib
import glob
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from shaderbuild import variants
from shaderbuild.api import Request
from shaderbuild.errors import UsageError, suggest
from shaderbuild.files import Files, Reader
from shaderbuild.project import Project, Settings
from shaderbuild.session import Session
from shaderbuild.store import Facts
from shaderbuild.summary import merge, render
from shaderbuild.text import decode
from shaderbuild_gpusim.api import Finding, Pipeline, Result, Shader
from shaderbuild_gpusim.calls import Site
from shaderbuild_gpusim.cases import lines, plan, run, stage
from shaderbuild_gpusim.cases.contents import Loader
from shaderbuild_gpusim.cases.drawing import Drawing
from shaderbuild_gpusim.cases.run import Seen
from shaderbuild_gpusim.cases.schema import Case
from shaderbuild_gpusim.events import Observer
from shaderbuild_gpusim.ir import Unsupported

_LISTED = 8

Chain = list[Shader]
"""One target's shaders, in the order in which they run."""


class Untraceable(Exception):
    """The shader is at fault, or the compiler, and not the command line."""


class Subject:
    def __init__(self, chosen: plan.Run, request: Request) -> None:
        self.variant, self._request = chosen.variant, request
        self.case = msgspec.msgpack.decode(request.params["case"], type=Case)
        self.shaders = stage.shaders_of(request)
        width = len(self.shaders) // (1 + len(self.case.then))
        self.chains = [self.shaders[n::width] for n in range(width)]
        self._inverts_y = any(
            each.inverts_y for each in stage.pipelines(request, self.shaders, width)
        )
        self._texts: dict[str, list[str]] = {}
        if self.case.rays or self.shaders[0].reflection.stage == "library":
            raise Untraceable("a ray-tracing case cannot be traced: set `rays.log` in it instead")
        for shader in self.shaders:
            try:
                shader.program(self.case.constants)
            except Unsupported as error:
                raise Untraceable(f"the simulator does not implement {error}") from None

    def read(self, path: str) -> bytes | None:
        """A file that the case names."""
        folder = posixpath.dirname(self._request.params["file"])
        return self._request.files.read(posixpath.join(folder, path))

    def source(self, file: str) -> list[str]:
        if file not in self._texts:
            self._texts[file] = decode(self._request.files.read(file) or b"").split("\n")
        return self._texts[file]

    def text(self, file: str, line: int) -> str:
        return "".join(self.source(file)[line - 1 : line]).strip()

    def wave_size(self, asked: int | None) -> int | None:
        return asked or run.wave_sizes(self.case, self.shaders)[0]

    def run(self, chain: Chain, wave_size: int | None, *observers: Observer) -> Result:
        start: Callable[..., Result]
        if chain[0].reflection.stage == "compute":
            start = run.dispatcher(self.case, self.loader, chain[0])
        else:
            pipeline = self._pipeline(chain)
            start = Drawing(self.case, [pipeline], self.read).drawer(pipeline)
        return start(wave_size=wave_size, observers=observers, check=False)

    def _pipeline(self, chain: Chain) -> Pipeline:
        return Pipeline(*chain, inverts_y=self._inverts_y and chain[0].reflection.target == "spirv")

    def checked(self) -> list[Seen]:
        """What `shaderbuild test` finds."""
        if self.shaders[0].reflection.stage == "compute":
            return list(run.run_case(self.case, self.shaders, self.read, in_source=bool))
        drawing = Drawing(self.case, [*map(self._pipeline, self.chains)], self.read)
        drawing.run((), in_source=bool)
        return drawing.seen[0]

    def compilation(self, shader: Shader) -> tuple[Request, dict[str, Any]]:
        """A request for a shipped binary's artifact, and the parameters that compiled it."""
        at, request = self.shaders.index(shader), self._request
        return replace(request, inputs=request.members[at]), request.params["compilations"][at]

    def sites(self, shader: Shader, ordinals: Iterable[int]) -> dict[int, Site]:
        """Of a shipped binary's instructions. Those whose line is unknown have none."""
        marks = [Finding(str(n), "warning", "", ordinal=n) for n in set(ordinals)]
        found = lines.with_lines(*self.compilation(shader), shader, marks)
        return {int(each.code): Site("", each.file or "", each.line or 0) for each in found}

    @cached_property
    def loader(self) -> Loader:
        return Loader(self.case, self.read, run.interfaces(self.shaders))


@contextlib.contextmanager
def opened(folder: str, settings: Settings, name: str, defines: Sequence[str]) -> Iterator[Subject]:
    settings = replace(settings, overrides={**settings.overrides, "validate": False})
    chosen = _choose(Project(Files(os.path.realpath(folder)), settings), name, defines)
    only = tuple({glob.escape(member.source) for member in chosen.group.members})
    with Session(folder, replace(settings, only=only)) as session:
        session.build()
        subject = subject_of(session, chosen)
        session.save()
        # As in a worker: DXC resolves some paths by itself.
        with contextlib.chdir(session.project.root):
            yield subject


def subject_of(session: Session, chosen: plan.Run) -> Subject:
    """In a session that has built the run's members."""
    group, members = chosen.group, []
    for member in group.members:
        made = {name: session.product(member, name) for name in ("binary", "reflection")}
        if not made["binary"]:
            found = session.builder.findings.items()
            own = {node: each for node, each in found if getattr(node, "path", "") == member.path}
            shown = [render(each, session.project.root) for each in merge(own, session.graph)]
            raise Untraceable("\n".join([f"{member.source} does not build", *shown]))
        products = {name: data for name, data in made.items() if data}
        members.append({"source": member.source, "defines": member.defines, **products})
    reader, facts = Reader(session.files), Facts(session.store, b"trace")
    request = Request(group.stage.params, {}, members, [*group.stage.tools], reader, facts)
    return Subject(chosen, request)


def _choose(project: Project, name: str, defines: Sequence[str]) -> plan.Run:
    paths = project.glob(project.path(project.options["cases"], "`cases`"))
    runs = plan.chosen(project, variants.expand(project), paths)
    if not runs:
        raise UsageError(f"there is no case in {project.options['cases']} for these targets")
    named = [each for each in runs if name in (each.name, f"{each.file}:{each.name}")] or [
        each for each in runs if name in each.name
    ]
    cases = sorted({f"{each.file}:{each.name}" for each in named})
    if not cases:
        names = sorted({each.name for each in runs})
        raise UsageError(f"no case is named `{name}`: {suggest(name, names)}")
    if len(cases) > 1:
        raise UsageError(f"`{name}` names {len(cases)} cases; give one of {_some(cases)}")
    wanted = set(defines)
    for each in named:
        pairs = (pair for member in each.group.members for pair in member.defines.items())
        if wanted <= {f"{name}={value}" for name, value in pairs}:
            return each
    known = _some([each.variant or "no defines" for each in named])
    raise UsageError(f"the case has no variant with {' '.join(defines)}; it has {known}")


def _some(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names[:_LISTED]) + ", ..." * (len(names) > _LISTED)
