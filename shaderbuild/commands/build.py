"""`shaderbuild build`."""

import contextlib
import sys

import msgspec

from shaderbuild import noop
from shaderbuild.commands import common
from shaderbuild.commands.progress import Progress
from shaderbuild.session import Session
from shaderbuild.summary import Summary


def build(
    folder: common.Folder = ".",
    jobs: common.Jobs = None,
    target: common.Targets = None,
    config: common.Config = None,
    only: common.Only = None,
    json: common.Json = False,
    **flags: bool | None,
) -> None:
    """Build and check what changed."""
    settings = common.settings(config, target, only, jobs, **flags)
    with Session(folder, settings) as session:
        with contextlib.closing(Progress()) as progress:
            session.on_wait = progress.waiting
            summary = session.build(progress)
        out, err = common.report(summary, session.project.root, json)
        print(err, end="", file=sys.stderr)
        print(out, end="", flush=True)
        if session.save() and not summary.failed and session.current():
            _stamp(session, summary, folder, json)
        if session.store.problem:
            print(f"warning: {session.store.problem}", file=sys.stderr)
    sys.exit(int(summary.failed))


def _stamp(session: Session, summary: Summary, folder: str, json: bool) -> None:
    idle = msgspec.structs.replace(summary, compiled=0, changed=[])
    sources, outputs = session.files, session.outputs.files
    observed = {sources.root: sources.seen}
    observed[outputs.root] = observed.get(outputs.root, {}) | outputs.seen
    names = ["NO_COLOR", *session.project.environment]
    noop.stamp(sys.argv[1:], folder, names, observed, *common.report(idle, sources.root, json))
