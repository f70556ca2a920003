"""The loop: waits for changes, and rebuilds what they affect in one lasting session."""

import contextlib
import math
import os
import threading
import time
import traceback
from collections.abc import Callable, Sequence

from shaderbuild.api import Artifact, Diagnostic
from shaderbuild.errors import UsageError
from shaderbuild.files import Files
from shaderbuild.graph import Node
from shaderbuild.index import Published
from shaderbuild.project import MANIFEST, Settings, no_manifest
from shaderbuild.session import Session
from shaderbuild.summary import Finding, Summary, failure, merge
from shaderbuild.watch.changes import Changes
from shaderbuild.watch.plan import Drawn, Plan

_SAVE_AFTER = 1.0  # idle seconds before the session's state is stored
_RETRY_AFTER = 2.0  # seconds, when an output could not be written
_INDEX_EVERY = 0.25  # during a long round, at the most
_LONGEST_SLEEP = 1.0 if os.name == "nt" else None  # there, Ctrl-C does not end a wait


class Listener:
    """Told what a watch does, on its thread. It must not block."""

    def started(self, paths: Sequence[str]) -> None:
        """A round of work began, or grew, because these files changed."""

    def progress(self, left: int) -> None:
        pass

    def found(self, findings: list[Finding]) -> None:
        """The diagnostics so far, when a round that goes on has brought new ones."""

    def published(self, artifact: Artifact, entry: bytes, interface_changed: bool) -> None:
        """`entry` is the artifact's JSON in the index."""

    def finished(self, summary: Summary, session: Session | None) -> None:
        """Without a session, the manifest is broken."""


class Watcher:
    def __init__(
        self, folder: str, settings: Settings, listeners: Sequence[Listener], poll: bool = False
    ) -> None:
        self._settings, self._listeners = settings, listeners
        self._files = Files(os.path.realpath(folder))
        if not self._files.exists(MANIFEST):
            raise no_manifest(self._files.root)
        self._changes = Changes(self._files, self.wake, poll)
        self._session: Session | None = None
        self._plan: Plan | None = None  # None while the manifest is broken
        self._drawn: Drawn | None = None
        self._drawn_changed = self._stopping = self._in_round = self._worth_telling = False
        self._signal = threading.Event()
        self._error = ""
        self._save_at: float | None = None
        self._retry_at: float | None = None
        self._index_at = 0.0
        self._told: set[Diagnostic] = set()  # in this round

    def wake(self) -> None:
        self._signal.set()
        if self._session:
            self._session.scheduler.pool.wake()

    def stop(self) -> None:
        """Any thread may call it."""
        self._stopping = True
        self.wake()

    def prefer(self, drawn: Drawn | None) -> None:
        """Build these first from now on. Any thread may call it."""
        self._drawn, self._drawn_changed = drawn, True
        self.wake()

    def run(self) -> None:
        try:
            self._guarded(lambda: self._replan(set()))
            while not self._stopping:
                self._guarded(self._turn)
        finally:
            self._changes.close()
            self._close_session()

    def _guarded(self, step: Callable[[], None]) -> None:
        try:
            step()
        except BrokenPipeError:
            self._stopping = True  # whoever read our output is gone
        except (UsageError, OSError) as error:
            self._break(str(error))
            # A full disk or a locked file mends without an event.
            self._retry_at = time.monotonic() + _RETRY_AFTER if isinstance(error, OSError) else None
        except Exception:
            if self._plan:
                raise
            self._break(f"planning the build failed:\n{traceback.format_exc().rstrip()}")

    def _turn(self) -> None:
        self._changes.collect()
        if self._files.changed or self._changes.stirred or self._outputs_need_work():
            self._react()
        elif self._plan and self._in_round:
            self._work(self._plan)
        else:
            self._sleep()

    def _outputs_need_work(self) -> bool:
        outputs, due = self._changes.outputs, time.monotonic() >= (self._retry_at or math.inf)
        return due or bool(self._plan and outputs and outputs.changed)

    def _react(self) -> None:
        plan, files = self._plan, self._files
        if not self._in_round:
            files.recheck(self._changes.installed)
        changed, files.changed = files.changed, set()
        edited = {path for path in changed if not path.endswith("/")}
        self._changes.stirred = False
        if not plan or plan.outdated_by(changed):
            self._replan(edited)
            return
        session, nodes = plan.session, plan.affected_by(changed)
        if not (nodes or edited or self._outputs_need_work()):
            return
        if self._begin(session, edited, bool(nodes or edited)):
            session.submit_all()
        else:
            session.builder.submit(dict.fromkeys(nodes))
        plan.hurry(nodes, edited, self._drawn)
        session.scheduler.drop_unwanted()

    def _replan(self, edited: set[str]) -> None:
        files, self._plan, self._retry_at = self._files, None, None
        self._changes.follow([MANIFEST])
        if self._session and not self._session.replan():
            self._close_session()
        if self._session is None:
            files.forget()
            self._session = Session(files, self._settings, lasting=True)
            self._changes.follow_outputs(self._session.outputs.files)
        session = self._session
        # All that changed up to here is in the new plan.
        files.changed.clear()
        self._error, self._changes.anything = "", False
        plan = Plan(session, self._changes)
        session.builder.publisher.on_publish = self._published
        self._begin(session, edited, True)
        self._plan = plan
        session.submit_all()
        plan.hurry(list(session.builder.pending), edited, self._drawn)
        self._follow_reads()

    def _follow_reads(self) -> None:
        self._changes.follow(self._files.seen)

    def _break(self, message: str) -> None:
        """Until a change mends it, outputs stay as they are."""
        self._plan, self._in_round, self._changes.anything = None, False, True
        if self._session:
            self._session.builder.cancel()
            with contextlib.suppress(OSError):
                self._session.release()
        self._changes.follow_globs(["*"])
        self._follow_reads()
        if message != self._error:
            self._error = message
            for listener in self._listeners:
                listener.finished(failure(message), None)

    def _begin(self, session: Session, edited: set[str], worth_telling: bool) -> bool:
        """True if outputs are not as we left them."""
        damaged = bool(session.outputs.files.changed or self._retry_at)
        self._retry_at = None
        if not self._in_round:
            self._in_round, self._worth_telling, self._told = True, False, set()
            self._index_at = time.monotonic() + _INDEX_EVERY
            damaged |= session.begin()
        session.outputs.files.changed.clear()
        self._worth_telling |= worth_telling
        if worth_telling:
            for listener in self._listeners:
                listener.started(sorted(edited))
        return damaged

    def _work(self, plan: Plan) -> None:
        session, pending = plan.session, plan.session.builder.pending
        if self._drawn_changed:
            self._drawn_changed = False
            plan.hurry(list(pending), set(), self._drawn)
        if pending:
            session.turn()
            for listener in self._listeners:
                listener.progress(len(pending))
        if pending:
            if (now := time.monotonic()) > self._index_at:
                self._follow_reads()
                session.commit()
                self._tell_findings(session)
                self._index_at = now + max(_INDEX_EVERY, 20 * (time.monotonic() - now))
            return
        self._follow_reads()
        if self._files.changed:
            return
        self._in_round = False
        summary = session.end()
        plan.dependents.add(session.builder.rebuilt)
        unwritten = session.builder.publisher.unwritten
        self._retry_at = time.monotonic() + _RETRY_AFTER if unwritten else None
        self._save_at = time.monotonic() + _SAVE_AFTER
        if self._worth_telling or summary.changed:
            for listener in self._listeners:
                listener.finished(summary, session)
        if session.scheduler.pool.cold():
            plan.warm()

    def _tell_findings(self, session: Session) -> None:
        """Or a long compile would hold back the errors of all the others."""
        builder = session.builder
        settled = {n: own for n, own in builder.findings.items() if n not in builder.pending}
        news = {each for node in settled.keys() & builder.rebuilt.keys() for each in settled[node]}
        if not news <= self._told:
            self._told |= news
            findings = merge(settled, session.graph)
            for listener in self._listeners:
                listener.found(findings)

    def _sleep(self) -> None:
        session, now = self._session, time.monotonic()
        if session and self._save_at is not None and now >= self._save_at:
            self._save_at = None
            session.save()
            return
        times = (self._save_at, self._retry_at)
        waits = (self._changes.delay(), _LONGEST_SLEEP, *(max(0, at - now) for at in times if at))
        timeout = min((wait for wait in waits if wait is not None), default=None)
        if session:
            session.scheduler.pool.wait(timeout)
        else:
            self._signal.wait(timeout)
            self._signal.clear()

    def _published(self, node: Node, old: Published | None, new: Published) -> None:
        if isinstance(node, Artifact) and self._plan:
            changed = self._plan.interface_changed(node) or old is None
            for listener in self._listeners:
                listener.published(node, new.entry, changed)

    def _close_session(self) -> None:
        session, self._session, self._in_round = self._session, None, False
        if session:
            with contextlib.closing(session):
                session.builder.cancel()
                session.release()
                session.save()
