"""Finds the case and the variant to look into, and builds it."""

import contextlib
import glob
import os
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from shaderbuild import variants
from shaderbuild.errors import UsageError, suggest
from shaderbuild.files import Files
from shaderbuild.project import Project, Settings
from shaderbuild.session import Session
from shaderbuild_gpusim.cases import plan

_LISTED = 8


@contextlib.contextmanager
def opened(
    folder: str, settings: Settings, name: str, defines: Sequence[str]
) -> Iterator[tuple[Session, plan.Run]]:
    settings = replace(settings, overrides={**settings.overrides, "validate": False})
    chosen = _choose(Project(Files(os.path.realpath(folder)), settings), name, defines)
    only = tuple({glob.escape(member.source) for member in chosen.group.members})
    with Session(folder, replace(settings, only=only)) as session:
        session.build()
        own = {each.path: each for each in session.graph.selected}
        chosen.group.members = [own[each.path] for each in chosen.group.members]
        try:
            yield session, chosen
        finally:
            session.save()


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
