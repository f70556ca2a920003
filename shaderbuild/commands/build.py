"""`shaderbuild build` and `shaderbuild outputs`."""

import contextlib
import os
import sys
from typing import Annotated, NoReturn

import msgspec
import typer

from shaderbuild import noop
from shaderbuild.commands import common
from shaderbuild.commands.progress import Progress
from shaderbuild.commands.reports import Reports, write
from shaderbuild.errors import UsageError
from shaderbuild.files import Files, Known
from shaderbuild.graph import Graph
from shaderbuild.project import Project, Settings
from shaderbuild.session import Session
from shaderbuild.summary import Summary, failure


def _file(about: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="FILE", help=about)  # type: ignore[no-any-return]


Out = Annotated[str | None, typer.Option(metavar="DIR", help="In place of the manifest's `out`")]
OutputList = Annotated[str | None, _file("Write the list of declared outputs")]


def build(
    folder: common.Folder = ".",
    jobs: common.Jobs = None,
    target: common.Targets = None,
    config: common.Config = None,
    only: common.Only = None,
    out: Out = None,
    json: common.Json = False,
    diagnostics: common.Diagnostics = common.Style.gcc,
    slowest: Annotated[int, typer.Option(min=0, metavar="N", help="List the N slowest")] = 0,
    idle_axes: Annotated[
        bool, typer.Option("--idle-axes", help="List the variant axes that change nothing")
    ] = False,
    sarif: Annotated[str | None, _file("Write the diagnostics as SARIF")] = None,
    profile: Annotated[str | None, _file("Write a Perfetto trace")] = None,
    depfile: Annotated[str | None, _file("Write the inputs as a Make rule")] = None,
    depfile_target: Annotated[str | None, _file("That rule's target; the index if unset")] = None,
    outputs: OutputList = None,
    **flags: bool | str | None,
) -> None:
    """Build and check what changed."""
    settings = common.settings(config, target, only, jobs, out=_absolute(out), **flags)
    printed = (json, diagnostics.value, slowest, idle_axes)
    run(folder, settings, Reports(*printed, sarif, depfile, depfile_target, outputs, profile))


def outputs(
    folder: common.Folder = ".",
    config: common.Config = None,
    out: Out = None,
    outputs: OutputList = None,
) -> None:
    """List the files that a build will write, from the output folder, without building."""
    from shaderbuild.depfile import declared_outputs

    settings = common.settings(config, out=_absolute(out))
    listed = declared_outputs(Graph(Project(Files(os.path.realpath(folder)), settings)))
    if outputs:
        write(outputs, listed)
    else:
        print(listed.decode(), end="")


def run(
    folder: str, settings: Settings, reports: Reports, also_read: Files | None = None
) -> NoReturn:
    """Build, report and exit. `also_read` holds the files that `settings` came from."""
    try:
        session = Session(folder, settings)
    except UsageError as error:
        reports.write_sarif(failure(str(error)), os.path.realpath(folder))
        raise
    with session:
        summary = reports.extended(_build(session, reports.profile), session)
        out, err = reports.texts(summary, session.project.root)
        print(err, end="", file=sys.stderr)
        print(out, end="", flush=True)
        settled = session.save() and not summary.failed and session.current()
        written = reports.write_files(summary, session)
        # A replay would leave an old profile standing.
        if settled and not reports.profile:
            _stamp(session, summary, folder, reports, written, also_read)
        if session.store.problem:
            print(f"warning: {session.store.problem}", file=sys.stderr)
    sys.exit(int(summary.failed))


def _build(session: Session, profile: str | None) -> Summary:
    with contextlib.closing(Progress()) as progress:
        session.on_wait = progress.waiting
        if not profile:
            return session.build(progress)
        from shaderbuild.timeline import Timeline

        timeline = Timeline(session)
        summary = session.build(progress)
    write(profile, timeline.trace())
    return summary


def _stamp(
    session: Session,
    summary: Summary,
    folder: str,
    reports: Reports,
    written: Known,
    also_read: Files | None,
) -> None:
    idle = msgspec.structs.replace(summary, compiled=0, changed=[])
    observed = {session.files.root: written}
    for files in filter(None, (session.files, session.outputs.files, also_read)):
        observed[files.root] = observed.get(files.root, {}) | files.seen
    names = ["NO_COLOR", *session.project.environment]
    noop.stamp(sys.argv[1:], folder, names, observed, *reports.texts(idle, session.files.root))


def _absolute(path: str | None) -> str | None:
    return os.path.abspath(path) if path else None
