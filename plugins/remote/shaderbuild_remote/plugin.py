"""A cache that a team shares: S3, GCS, Azure or a folder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from shaderbuild.hooks import hook

if TYPE_CHECKING:
    from shaderbuild.helpers import Helper
    from shaderbuild.project import Project
    from shaderbuild.session import Session
    from shaderbuild_remote.settings import Remote


@hook
def shaderbuild_tables() -> Iterable[tuple[str, Any]]:
    return [("remote", dict[str, Any])]


@hook
def shaderbuild_codes() -> Iterable[str]:
    return ["remote-cache"]


@hook
def shaderbuild_helpers(session: Session) -> Iterator[Helper]:
    if remote := _remote(session.project):
        from shaderbuild_remote.cache import SharedCache

        yield SharedCache(session, remote)


@hook
def shaderbuild_doctor(project: Project) -> Iterator[tuple[str, str]]:
    if remote := _remote(project):
        yield "remote", f"{remote.url} ({remote.mode})"


def _remote(project: Project) -> Remote | None:
    if "remote" not in project.tables and not os.environ.get("SHADERBUILD_REMOTE"):
        return None
    from shaderbuild_remote.settings import read

    return read(project)
