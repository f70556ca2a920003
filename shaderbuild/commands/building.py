"""One build from a command line: it reports, leaves a stamp and exits."""

import contextlib
import os
import sys
from typing import NoReturn

import msgspec

from shaderbuild import noop
from shaderbuild.commands.progress import Progress
from shaderbuild.commands.reports import Reports, write
from shaderbuild.disk import Known
from shaderbuild.errors import UsageError
from shaderbuild.files import Files
from shaderbuild.project import Settings
from shaderbuild.session import Session
from shaderbuild.summary import Summary, failure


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
    root = session.files.root
    observed = [(root, session.files.seen, session.partly_read()), (root, written, {})]
    others = filter(None, (session.outputs.files, also_read))
    observed += [(files.root, files.seen, {}) for files in others]
    names = ["NO_COLOR", *session.project.environment]
    noop.stamp(sys.argv[1:], folder, names, observed, *reports.texts(idle, root))
