"""What the last build of an output folder knew. It lets the next one skip what has not changed."""

import os

import msgspec
from msgspec import Struct

from shaderbuild import disk
from shaderbuild.actions import Reads, Shape
from shaderbuild.api import Diagnostic
from shaderbuild.files import Known
from shaderbuild.outputs import Published
from shaderbuild.store import Store

KEY_BYTES = 16


class Record(Struct, array_like=True, gc=False):
    """How an artifact or a group came out."""

    plan: bytes  # the digest of all that it depends on but files; empty if it must run again
    reads: tuple[Reads, ...] = ()
    products: dict[str, bytes] = {}
    publish: dict[str, str] = {}
    diagnostics: tuple[Diagnostic, ...] = ()
    failed: bool = False
    seconds: float = 0
    trace: bytes = b""  # its outcomes' keys, end to end
    ran: int = 0  # a bit for each of those that was not in the store
    previous: bytes = b""  # the trace before this one
    build: int = 0


class State(Struct, array_like=True):
    code: bytes = b""  # of the plugins that computed `views`
    build: int = 0
    records: dict[str, Record] = {}
    shapes: dict[bytes, Shape] = {}
    sources: Known = {}
    views: list[tuple[str, bytes, bytes]] = []
    outputs: Known = {}
    published: dict[str, Published] = {}
    index: bytes = b""  # the digest of index.json as we left it


def _key(root: str, out: str) -> bytes:
    return disk.digest(os.fsencode(f"{root}\0{out}")) + b"state-1"


def load(store: Store, root: str, out: str) -> State:
    try:
        return msgspec.msgpack.decode(store.get(_key(root, out)) or b"", type=State)
    except msgspec.DecodeError:
        return State()


def save(store: Store, root: str, out: str, state: State) -> None:
    store.put(_key(root, out), msgspec.msgpack.encode(state))
