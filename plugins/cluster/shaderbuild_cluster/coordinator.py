"""Chooses what runs on the cluster, and which files go with it.

A worker cannot ask for a file. The first action of each source runs here as a *scout*, which shows
what that source reads, and its other actions carry those files. One that needs a further file comes
back and scouts in its turn.
"""

import importlib.util
import os
import re

from msgspec.msgpack import encode

from shaderbuild import disk, localcode
from shaderbuild.actions import Action, Outcome
from shaderbuild.api import Diagnostic
from shaderbuild.errors import UsageError
from shaderbuild.helpers import Answer, Helper
from shaderbuild.messages import Call, Reply
from shaderbuild.session import Session
from shaderbuild.worker import NOT_SENT
from shaderbuild_cluster.link import BATCH, Bundle, Link, Parcel
from shaderbuild_cluster.wire import Needs
from shaderbuild_frontend_hlsl import pipeline

_ADDRESS = re.compile(r"((tcp|tls|wss?)://)?(\[[0-9a-fA-F:.]+\]|[\w.-]+):\d{1,5}")
_MOST_PARKED = 5000


class Cluster(Helper):
    def __init__(self, session: Session, address: str) -> None:
        if not _ADDRESS.fullmatch(address) or int(address.rpartition(":")[2]) > 65535:
            raise UsageError(f"`cluster` is {address!r}: write tcp://HOST:PORT or tls://HOST:PORT")
        if not importlib.util.find_spec("distributed"):
            raise UsageError("a cluster needs Dask: install shaderbuild with its [cluster] extra")
        self._session, self._address = session, address
        self._link: Link | None = None  # not made for a build that runs nothing
        self._paths: dict[str, set[str]] = {}  # by source, as are the next two
        self._bundles: dict[str, Bundle] = {}
        self._scouts: dict[str, tuple[Action, list[Parcel]]] = {}
        self._epoch = session.files.epoch
        self._held = 0  # parcels that are still to be answered
        self._parked = 0  # those of them that wait for a scout

    def take(self, action: Action, answer: Answer) -> bool:
        session = self._session
        if self._link is None:
            self._link = Link(self._address, _needs(session), session.scheduler.pool.wake)
        source = _source(action)
        # A source outside the project is compiled under a name that depends on where that is.
        if not self._link.usable or os.path.isabs(source):
            return False
        if (inputs := session.cache.inputs(action)) is None:
            return False
        call = Call(action.step.recipe, action.step.stage.tools, inputs, 0)
        taken = self._route(Parcel(action, answer, call, source))
        if taken:
            self._held += 1
        return taken

    def full(self) -> bool:
        if not (self._link and self._link.usable):
            return False
        room = max(self._link.lanes, 2) * BATCH * 2
        return self._held - self._parked >= room or self._parked > _MOST_PARKED

    def poll(self) -> None:
        if not (link := self._link):
            return
        for _ in range(link.inbox.qsize()):
            parcel, reply = link.inbox.get()
            lacked = any(each.code == NOT_SENT for each in reply.result.diagnostics)
            if not (lacked and parcel.source and self._route(parcel)):
                # A crash, a time-out or a look at the clock may be that machine's own affair.
                self._answer(parcel, None if reply.result.volatile else reply)
        under_way = self._session.scheduler.under_way
        for source in [s for s, (scout, _) in self._scouts.items() if not under_way(scout)]:
            parked = self._scouts.pop(source)[1]
            self._parked -= len(parked)
            for parcel in parked:
                if not self._route(parcel):
                    self._answer(parcel, None)
        while not link.usable and link.outbox:
            try:
                parcel = link.outbox.popleft()
            except IndexError:  # a worker has just joined
                break
            self._answer(parcel, None)
        link.notify()

    def ran(self, action: Action, reply: Reply, outcome: Outcome) -> None:
        if source := _source(action):
            self._paths.setdefault(source, set()).update([read.path for read in reply.reads])

    def finish(self) -> list[Diagnostic]:
        found = []
        while self._link and self._link.problems:
            found.append(Diagnostic("cluster", "warning", self._link.problems.popleft()))
        return found

    def close(self) -> None:
        if self._link:
            self._link.close()

    def _answer(self, parcel: Parcel, reply: Reply | None) -> None:
        self._held -= 1
        parcel.answer(reply)

    def _route(self, parcel: Parcel) -> bool:
        """False if it must run here."""
        assert self._link
        source = parcel.source
        if source and self._needs_scout(parcel):
            if source not in self._scouts:
                self._scouts[source] = (parcel.action, [])
                return False
            self._scouts[source][1].append(parcel)
            self._parked += 1
            return True
        try:
            parcel.bundle = self._bundle(source) if source else None
        except OSError:
            return False
        self._link.outbox.append(parcel)
        return True

    def _needs_scout(self, parcel: Parcel) -> bool:
        """Nothing is known of its source, or it came back though it had all the known files."""
        known, sent = self._paths.get(parcel.source), parcel.bundle
        return known is None or (sent is not None and len(known) <= sent.paths)

    def _bundle(self, source: str) -> Bundle:
        files, paths = self._session.files, self._paths[source]
        if self._epoch != files.epoch:
            self._epoch, self._bundles = files.epoch, {}
        if source not in self._bundles or self._bundles[source].paths != len(paths):
            found = {path: (files.read(path), files.digest(path)) for path in sorted(paths)}
            blobs = {digest: data for data, digest in found.values() if data is not None}
            table = encode({path: digest for path, (_, digest) in found.items()})
            key = disk.digest(table)
            self._bundles[source] = Bundle(len(paths), key, blobs | {key: table})
        return self._bundles[source]


def _source(action: Action) -> str:
    inputs = action.description.inputs
    return inputs[0].get("source", "") if inputs else ""


def _needs(session: Session) -> Needs:
    graph, project = session.graph, session.project
    code = {
        name: digest
        for function in graph.functions()
        for name, digest in graph.code.of(function.partition(":")[0]).items()
        if not name.startswith(localcode.PREFIX)  # these are sent along
    }
    return Needs(
        code,
        [*pipeline.tools(project)] if any(map(pipeline.is_hlsl, graph.chains)) else [],
        project.options["dxc_version"],
        {path: session.files.digest(path) for path in sorted(graph.tools)},
        project.plugins.local,
        project.options["timeout"],
        project.options["memory_limit"],
    )
