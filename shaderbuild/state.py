"""What the last build of an output folder knew. It lets the next one skip what has not changed."""

import itertools
import os
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.msgpack import Decoder, encode

from shaderbuild import disk
from shaderbuild.actions import Outcome, Reads, Shape
from shaderbuild.api import Diagnostic
from shaderbuild.disk import Known
from shaderbuild.index import Published
from shaderbuild.store import Store

_KEY_BYTES = 16
_PART_ITEMS = 2000  # a large state is stored in parts: none is large, and few change
_LARGE_FIELDS = ("records", "published", "outputs", "shapes", "sources")
_MADE = Decoder(tuple[dict[str, bytes], dict[str, str]])


class Record(Struct, array_like=True, gc=False):
    """How an artifact or a group came out."""

    plan: bytes  # the digest of all that it depends on but files; empty if it must run again
    reads: tuple[Reads, ...] = ()
    packed: bytes = encode(({}, {}))  # what `made` gives, in a third of the memory
    diagnostics: tuple[Diagnostic, ...] = ()
    failed: bool = False
    seconds: float = 0
    trace: bytes = b""  # its outcomes' keys, end to end
    ran: int = 0  # a bit for each of those that was not in the store
    previous: bytes = b""  # the trace before this one
    build: int = 0

    def made(self) -> tuple[dict[str, bytes], dict[str, str]]:
        """Its products' digests, and the paths of those that are published."""
        return _MADE.decode(self.packed)

    @property
    def products(self) -> dict[str, bytes]:
        return self.made()[0]

    def add(self, outcome: Outcome, ran: bool) -> None:
        """Take in the next stage's outcome. Its diagnostics are the builder's to judge."""
        if ran:
            self.ran |= 1 << (len(self.trace) // _KEY_BYTES)
        self.trace += outcome.key
        self.seconds += outcome.seconds
        products, publish = self.made()
        self.packed = encode((products | outcome.products, publish | outcome.publish))
        if outcome.reads:
            self.reads += (outcome.reads,)
        if outcome.volatile:
            self.plan = b""


def keys(trace: bytes) -> list[bytes]:
    return [trace[start : start + _KEY_BYTES] for start in range(0, len(trace), _KEY_BYTES)]


class State(Struct, omit_defaults=True):
    code: bytes = b""  # of the plugins that computed `views`
    build: int = 0
    records: dict[str, Record] = {}
    shapes: dict[bytes, Shape] = {}
    sources: Known = {}
    views: list[tuple[str, bytes, bytes]] = []
    outputs: Known = {}
    published: dict[str, Published] = {}
    index: bytes = b""  # the digest of index.json as we left it
    parts: dict[str, bytes] = {}  # the digest of each, by its name


_STATE = Decoder(State)


def _key(root: str, index: str, part: str = "") -> bytes:
    return disk.digest(os.fsencode(f"{root}\0{index}\0{part}")) + b"state-1"


def load(store: Store, root: str, index: str) -> State:
    """All of it or, if a part is lost or from another build, none."""
    try:
        state = _STATE.decode(store.get(_key(root, index)) or b"")
        for name, digest in state.parts.items():
            data = store.get(_key(root, index, name)) or b""
            if disk.digest(data) != digest:
                return State()
            field = name.partition(" ")[0]
            getattr(state, field).update(getattr(_STATE.decode(data), field))
    except msgspec.DecodeError:
        return State()
    return state


def save(store: Store, root: str, index: str, state: State) -> None:
    parts = {}
    for field in _LARGE_FIELDS:
        items, numbers = iter(getattr(state, field).items()), itertools.count()
        while part := dict(itertools.islice(items, _PART_ITEMS)):
            name, data = f"{field} {next(numbers)}", encode({field: part})
            parts[name] = disk.digest(data)
            if store.get(key := _key(root, index, name)) != data:
                store.put(key, data)
    emptied: dict[str, Any] = {field: {} for field in _LARGE_FIELDS}
    store.put(_key(root, index), encode(msgspec.structs.replace(state, parts=parts, **emptied)))
