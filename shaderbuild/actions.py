"""Keys and stored outcomes.

An action's key is the digest of its description. Which files it reads is known only once it has
run, so that key leads to the *shapes* seen so far (lists of paths), and the outcome lies under the
key and the digests of one shape's files.
"""

from typing import Any

from msgspec import Struct
from msgspec.msgpack import Decoder, encode

from shaderbuild import disk
from shaderbuild.api import Diagnostic
from shaderbuild.files import Files
from shaderbuild.graph import Step
from shaderbuild.messages import Read, Reply
from shaderbuild.ordering import GIVEN
from shaderbuild.store import Store

_SHAPES_KEPT = 16

Shape = list[tuple[str, str]]


class Description(Struct, array_like=True):
    """Both what is hashed and what `explain` compares. Products are digests, or GIVEN values."""

    recipe: bytes
    inputs: list[dict[str, Any]]


class Reads(Struct, array_like=True, frozen=True, gc=False):
    shape: bytes
    state: bytes  # the digest of the list of its files' digests


class Outcome(Struct, array_like=True):
    key: bytes
    description: Description
    reads: Reads | None
    products: dict[str, bytes]
    diagnostics: list[Diagnostic]
    publish: dict[str, str]
    seconds: float
    volatile: bool


class Entry(Struct, array_like=True):
    outcome: Outcome | None = None
    shapes: list[bytes] = []


ENTRY = Decoder(Entry)
SHAPE = Decoder(Shape)


class Action:
    __slots__ = ("description", "key", "step")

    def __init__(self, step: Step, inputs: list[dict[str, Any]]) -> None:
        self.step = step
        self.description = Description(step.digest, inputs)
        self.key = disk.digest(encode(self.description))


class Cache:
    def __init__(self, store: Store, files: Files, shapes: dict[bytes, Shape]) -> None:
        self.store, self.files, self.shapes = store, files, shapes
        self._states: dict[bytes, bytes] = {}
        self._epoch = files.epoch
        self._recipes: set[bytes] = set()

    def current(self, reads: Reads) -> bool:
        return self._state(reads.shape) == reads.state

    def find(self, action: Action) -> Outcome | None:
        entry = self._entry(action.key)
        for shape in entry.shapes:
            if outcome := self._entry(_key(action, Reads(shape, self._state(shape)))).outcome:
                return outcome
        return entry.outcome

    def inputs(self, action: Action) -> list[dict[str, Any]] | None:
        """With bytes for digests, or None if the store has lost any."""
        loaded = [
            {
                name: value if name in GIVEN else self.store.get(value)
                for name, value in each.items()
            }
            for each in action.description.inputs
        ]
        return None if any(None in each.values() for each in loaded) else loaded

    def input_bytes(self, action: Action) -> int:
        named = (each for inputs in action.description.inputs for each in inputs.items())
        return sum(len(self.store.get(value) or b"") for name, value in named if name not in GIVEN)

    def whole(self, outcome: Outcome) -> bool:
        return all(self.store.get(digest) is not None for digest in outcome.products.values())

    def agrees(self, reads: list[Read]) -> bool:
        """Whether a worker read the files as they are now. If not, both sides will look again."""
        files = self.files
        differing = [read for read in reads if files.digest(read.path) != read.raw]
        if not differing:
            return True
        files.forget([read.path for read in differing])
        return all(files.digest(read.path) == read.raw for read in reads)

    def reads_now(self, shape: Shape) -> list[Read]:
        digest = self.files.digest
        return [Read(path, view, digest(path), digest(path, view)) for path, view in shape]

    def keep(self, action: Action, reply: Reply) -> Outcome:
        result, store = reply.result, self.store
        read = reply.reads or self.reads_now([(path, "") for path in reply.trail])
        reads = self._keep_reads(read) if read else None
        products = {name: store.add(data) for name, data in result.products.items()}
        key = _key(action, reads) if reads else action.key
        outcome = Outcome(
            key,
            action.description,
            reads,
            products,
            result.diagnostics,
            result.publish,
            reply.seconds,
            result.volatile,
        )
        if result.volatile:
            return outcome
        if action.step.digest not in self._recipes:
            self._recipes.add(store.add(action.step.recipe))
        store.put(_slot(key), encode(Entry(outcome)))
        if reads and reads.shape not in (shapes := self._entry(action.key).shapes):
            shapes = [reads.shape, *shapes][:_SHAPES_KEPT]
            store.put(_slot(action.key), encode(Entry(shapes=shapes)))
        return outcome

    def outcome(self, key: bytes) -> Outcome | None:
        return self._entry(key).outcome

    def _keep_reads(self, reads: list[Read]) -> Reads:
        shape = [(read.path, read.view) for read in reads]
        self.files.views.update(((r.view, r.raw), r.seen) for r in reads if r.view and r.raw)
        state = encode([read.seen for read in reads])
        kept = Reads(self.store.add(encode(shape)), self.store.add(state))
        self.shapes.setdefault(kept.shape, shape)
        return kept

    def _entry(self, key: bytes) -> Entry:
        data = self.store.get(_slot(key))
        return ENTRY.decode(data) if data else Entry()

    def _state(self, shape: bytes) -> bytes:
        if self._epoch != self.files.epoch:
            self._epoch, self._states = self.files.epoch, {}
        if shape not in self._states:
            if shape not in self.shapes:
                if (data := self.store.get(shape)) is None:
                    return b""
                self.shapes[shape] = SHAPE.decode(data)
            digest = self.files.digest
            digests = [digest(path, view) for path, view in self.shapes[shape]]
            self._states[shape] = disk.digest(encode(digests))
        return self._states[shape]


def _key(action: Action, reads: Reads) -> bytes:
    return disk.digest(action.key + reads.shape + reads.state)


def _slot(key: bytes) -> bytes:
    """Apart from every blob's key, whatever bytes a stage makes."""
    return key + b"a"
