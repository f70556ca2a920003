"""The simulation cases, with pictures of the textures that they write."""

import contextlib
from typing import Any

from msgspec.msgpack import decode

from shaderbuild.errors import UsageError
from shaderbuild.session import Session
from shaderbuild_gpusim.cases import plan, verdicts
from shaderbuild_trace.running import Runner
from shaderbuild_trace.subject import Untraceable

_MOST_PICTURED = 32  # cases


def gather(session: Session) -> list[dict[str, object]]:
    runs = [
        (verdicts.verdict_of(session, run), run) for run in session.project.memo.get("runs", ())
    ]
    found: list[dict[str, object]] = []
    pictured = 0
    for verdict, run in sorted(runs, key=lambda each: each[0].status != "failed"):
        # A case that ran out of time or memory would only do so again.
        stopped = any(each.code == "compiler-crash" for each in verdict.diagnostics)
        textures = [] if stopped or pictured == _MOST_PICTURED else _textures(session, run)
        pictured += bool(textures)
        about = {"file": verdict.file, "title": verdict.title(), "status": verdict.status}
        found.append(about | {"textures": textures})
    return found


def _textures(session: Session, run: plan.Run) -> Any:
    # A case that cannot run is among the findings.
    with contextlib.suppress(Untraceable, UsageError):
        runner = Runner(session, run, "shaderbuild_report.textures")
        return decode(*runner.run("pictures", {"wave_size": None}, [runner.targets]))
    return []
