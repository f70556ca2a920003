"""The shared cache as the core sees it. Whatever goes wrong costs one warning and a local build."""

import os
import time

from shaderbuild import disk
from shaderbuild.actions import Action, Outcome
from shaderbuild.api import Diagnostic
from shaderbuild.helpers import Answer, Helper
from shaderbuild.messages import Reply
from shaderbuild.pool import PATROL_SECONDS
from shaderbuild.session import Session
from shaderbuild.state import keys
from shaderbuild_remote.bucket import describe
from shaderbuild_remote.formats import Damaged
from shaderbuild_remote.reader import Reader
from shaderbuild_remote.settings import Remote
from shaderbuild_remote.transfers import Transfers
from shaderbuild_remote.writer import Writer

_MOST_WAITING = 2000
_RETRY_SECONDS = 60  # in a watch


class SharedCache(Helper):
    runs_actions = False

    def __init__(self, session: Session, remote: Remote) -> None:
        self._session, self._remote = session, remote
        self._writes = remote.mode == "read-write"
        self._warnings: list[Diagnostic] = []
        self._was_down = False
        self._open()
        names = (remote.url, remote.endpoint, self._reader.index_folder, session.index_path)
        # In the local store: the number of the last build whose results were all uploaded.
        self._mark = disk.digest(os.fsencode("\0".join(names))) + b"uploaded"

    def take(self, action: Action, answer: Answer) -> bool:
        if self._was_down and not (self._down_since or self._reader.ready):
            self._reader.refresh()  # no save waits to find out whether it is back
            return False
        return not self._down_since and self._reader.take(action, answer)

    def full(self) -> bool:
        return len(self._reader.waiting) > _MOST_WAITING

    def poll(self) -> None:
        if not self._down_since:
            self._reader.poll()
            self._writer.transfers.report()
            taken = max(self._reader.transfers.longest(), self._writer.transfers.longest())
            if taken > self._remote.timeout:
                self._give_up(f"a request took more than {self._remote.timeout:g} s")
        while self._down_since and self._reader.waiting:
            self._reader.waiting.popitem()[1](None)

    def ran(self, action: Action, reply: Reply, outcome: Outcome) -> None:
        # What is left out here goes up at the end.
        if self._writes and not (self._down_since or self._writer.behind()):
            self._writer.add(outcome)

    def finish(self) -> list[Diagnostic]:
        if self._writes and not self._down_since:
            self._upload_the_rest()
        if self._down_since and time.monotonic() - self._down_since > _RETRY_SECONDS:
            self.poll()
            self._open()
        warnings, self._warnings = self._warnings, []
        return warnings

    def close(self) -> None:
        self._reader.transfers.close()
        self._writer.transfers.close()

    def _open(self) -> None:
        self._down_since = 0.0
        self._reader = Reader(self._session, self._remote, self._failed)
        self._writer = Writer(self._session, self._reader, self._failed)

    def _upload_the_rest(self) -> None:
        """Also older results: from before there was a remote, or from while it was down."""
        state, store = self._session.state, self._session.store
        build, uploaded = state.build, int(store.get(self._mark) or 0)
        since = uploaded if uploaded < build else 0
        traces = [record.trace for record in state.records.values() if record.build > since]
        if not traces:
            return
        self._reader.refresh()
        self._wait(self._reader.transfers, 0)
        for trace in traces:
            self._wait(self._writer.transfers, 4)
            if self._down_since or self._writer.behind() or not self._reader.ready:
                return
            for key in keys(trace):
                self._writer.share(key)
        self._writer.commit(lambda: store.put(self._mark, b"%d" % build))
        self._wait(self._writer.transfers, 0)

    def _wait(self, transfers: Transfers, left: int) -> None:
        """A watch does not wait: its uploads go on between rounds."""
        while transfers.unfinished > left and not (self._down_since or self._session.lasting):
            self._session.scheduler.pool.wait(PATROL_SECONDS)
            self.poll()

    def _failed(self, error: BaseException) -> None:
        if isinstance(error, Damaged):
            self._warn(f"is damaged: {error}", "what it lacks was built here")
        else:
            self._give_up(describe(error, self._remote))

    def _give_up(self, cause: str) -> None:
        self._down_since, self._was_down = time.monotonic(), True
        self.close()
        self._warn(f"cannot be used: {cause}", "the build went on without it")

    def _warn(self, problem: str, effect: str) -> None:
        message = f"the shared cache at {self._remote.url} {problem}; {effect}"
        self._warnings[:] = [Diagnostic("remote-cache", "warning", message)]
