"""Runs stages on the workers of a Dask cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from shaderbuild.api import Option
from shaderbuild.hooks import hook

if TYPE_CHECKING:
    from shaderbuild.helpers import Helper
    from shaderbuild.session import Session


@hook
def shaderbuild_options() -> Iterable[Option]:
    about = "Build on the Dask scheduler at this address."
    return [Option("cluster", str, "", about, project_wide=True, flag=True)]


@hook
def shaderbuild_codes() -> Iterable[str]:
    return ["cluster"]


@hook
def shaderbuild_helpers(session: Session) -> Iterator[Helper]:
    if address := session.project.options["cluster"]:
        from shaderbuild_cluster.coordinator import Cluster

        yield Cluster(session, address)
