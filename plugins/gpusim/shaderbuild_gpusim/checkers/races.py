"""`data-race`: two threads reach the same memory, one of them writing, with nothing between.

Each cell of writable memory remembers its last writer, and two of its readers and of its atomic
users. Each is a stamp: the time, the instruction and the thread. Time advances at barriers. An
earlier access is ordered before a thread's own by either of:

- a fence for that kind of memory and then a group sync, if both threads are in one group;
- a fence and then an atomic by this thread's group, which is how groups hand work to each other.

Lanes of one wave get no special treatment, since neither API promises that they run in step.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from shaderbuild_gpusim.events import VERBS, Access, Kind, Observer
from shaderbuild_gpusim.findings import Finding, Findings
from shaderbuild_gpusim.ir import U8, Data, Instruction, Program, Space
from shaderbuild_gpusim.lanes import Batch, Frame
from shaderbuild_gpusim.ops.arithmetic import bits
from shaderbuild_gpusim.storage import Image, Memory

THREAD_BITS = 27
_SITE_BITS = 13
_SHARED = 1 << THREAD_BITS + _SITE_BITS  # several threads stored this value
_TICK = _SHARED << 1
_THREAD = (1 << THREAD_BITS) - 1

_OTHER_USES: dict[Kind, tuple[Kind, ...]] = {
    "load": ("atomic",),
    "store": ("atomic", "load"),
    "atomic": ("load",),
}


class _Cells:
    """The stamps of one memory. A kind's arrays are made when it first occurs."""

    def __init__(self, memory: Memory, smallest: int) -> None:
        self.size = memory.texel_size if isinstance(memory, Image) else smallest
        self.count = -(-len(memory.bytes) // self.size)
        self.stamps: dict[Kind, list[Data]] = defaultdict(list)
        self.shared_store: Data = None  # for each lane, when it last stored what others did

    def of(self, kind: Kind, depth: int = 0) -> Data:
        if len(self.stamps[kind]) <= depth:
            self.stamps[kind].append(np.zeros(self.count, np.int64))
        return self.stamps[kind][depth]


class Races(Observer):
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._cells: dict[Memory, _Cells] = {}
        self._sites: dict[int, int] = {}
        self._smallest = 4
        self._now = _TICK
        self._last_fence: dict[Space, int] = {"group": 0, "resource": 0}

    def instrument(self, program: Program) -> Program:
        for each in program.instructions():
            if each.op in ("load", "store"):
                value = each.args[2] if each.op == "store" else each.results[0]
                self._smallest = min(self._smallest, value.type.itemsize)
        return program

    def begin(self, batch: Batch) -> None:
        self._cells = {m: cells for m, cells in self._cells.items() if m.space == "resource"}
        for cells in self._cells.values():
            cells.shared_store = None
        self._threads = batch.lanes + (batch.first_thread + 1)
        # For each group, the times before which its own accesses, or anyone's, are ordered.
        self._fenced, self._synced, self._acquired = (
            {space: np.zeros(batch.groups, np.int64) for space in self._last_fence}
            for _ in range(3)
        )

    def barrier(self, instruction: Instruction, frame: Frame) -> None:
        self._now += _TICK
        groups = slice(None) if frame.whole else frame.pick(frame.batch.group)
        for space in instruction.detail.spaces:
            self._fenced[space][groups] = self._last_fence[space] = self._now
        for space in self._synced if instruction.detail.waits else ():
            self._synced[space][groups] = self._fenced[space][groups]

    def access(self, access: Access) -> None:
        memory, frame = access.memory, access.frame
        if memory.space == "private" or not memory.writable:
            return
        if memory not in self._cells:
            self._cells[memory] = _Cells(memory, self._smallest)
        cells = self._cells[memory]
        site = self._sites.setdefault(access.instruction.ordinal, len(self._sites))
        threads = frame.pick(self._threads)
        stamp = threads + (self._now | site % (1 << _SITE_BITS) << THREAD_BITS)
        first = frame.spread(access.position // cells.size)
        for part in range(-(-access.size // cells.size)):
            index = first + part if part else first
            repeats = None
            for writers in cells.stamps["store"]:
                repeats = self._check(access, cells, "store", writers.take(index), threads)
            if access.kind == "store":
                self._record_store(access, cells, index, stamp, repeats)
            else:
                self._record_use(cells, access.kind, index, stamp)
            for kind in _OTHER_USES[access.kind]:
                for users in cells.stamps[kind]:
                    self._check(access, cells, kind, users.take(index), threads)
        if access.kind == "atomic" and access.instruction.results:
            for space, acquired in self._acquired.items():
                if space == memory.space and self._last_fence[space]:
                    acquired[frame.pick(frame.batch.group)] = self._last_fence[space]

    def _check(
        self, access: Access, cells: _Cells, kind: Kind, earlier: Data, threads: Data
    ) -> Data:
        """Report a conflict. Gives the lanes that only store again what another thread did."""
        frame, space = access.frame, access.memory.space
        oldest = max(1, self._synced[space].min()) if space == "group" else 1
        if earlier.max() < oldest:
            return None
        lanes = np.flatnonzero((earlier >= oldest) & (earlier & _THREAD != threads))
        if not len(lanes):
            return None
        batch, stamps = frame.batch, earlier[lanes]
        group = frame.lanes[lanes] // batch.group_size
        their_group, their_lane = np.divmod((stamps & _THREAD) - 1, batch.group_size)
        neighbour = their_group == group + batch.first_group
        # Atomics go in lane order, so a wave cannot have learnt that a later one is done.
        own_wave = frame.lanes[lanes] % batch.group_size // batch.wave_size
        handed_over = ~neighbour | (their_lane // batch.wave_size <= own_wave)
        ordered = np.maximum(
            self._synced[space][group] * neighbour, self._acquired[space][group] * handed_over
        )
        lanes = lanes[stamps >= ordered]
        repeats = None
        if access.kind == "store" and len(lanes):
            changes = _changes(access, lanes)
            lanes, repeats = lanes[changes], lanes[~changes] if kind == "store" else None
        elif kind == "store" and cells.shared_store is not None:
            # A thread may use a value that all stored alike, if it was one of them.
            joined = cells.shared_store[frame.lanes[lanes]] // _TICK >= earlier[lanes] // _TICK
            lanes = lanes[~(joined & (earlier[lanes] & _SHARED != 0))]
        if len(lanes):
            self._report(access, int(lanes[0]), kind, int(earlier[lanes[0]]))
        return repeats

    def _record_store(
        self, access: Access, cells: _Cells, index: Data, stamp: Data, repeats: Data
    ) -> None:
        writers, frame = cells.of("store"), access.frame
        writers[index] = stamp
        shared = [] if repeats is None else [repeats]
        kept = writers.take(index)
        if (kept != stamp).any():
            losers = np.flatnonzero(kept != stamp)
            winners = np.searchsorted(stamp, kept[losers])
            rows = _rows(access)
            differ = (rows[losers] != rows[winners]).any(axis=1)
            for at in np.flatnonzero(differ)[:1]:
                self._report(access, int(winners[at]), "store", int(stamp[losers[at]]))
            shared += [losers, winners]
        for lanes in shared:
            if cells.shared_store is None:
                cells.shared_store = np.zeros(frame.batch.size, np.int64)
            cells.shared_store[frame.lanes[lanes]] = self._now
            writers[index[lanes]] |= _SHARED

    def _record_use(self, cells: _Cells, kind: Kind, index: Data, stamp: Data) -> None:
        """Keep the latest user, and the latest who is another thread."""
        latest = cells.of(kind)
        before = latest.take(index)
        latest[index] = stamp
        after = latest.take(index)
        for displaced in (before, stamp):
            other = ((displaced ^ after) & _THREAD != 0) & (displaced != 0)
            if other.all():
                cells.of(kind, 1)[index] = displaced
            elif other.any():
                cells.of(kind, 1)[index[other]] = displaced[other]

    def _report(self, access: Access, lane: int, kind: Kind, stamp: int) -> None:
        frame, memory = access.frame, access.memory
        if self._findings.has("data-race", access.instruction):
            return
        other = frame.batch.describe((stamp & _THREAD) - 1)
        byte = frame.spread(access.position)[lane] % memory.size
        also = "also " * (kind == access.kind)
        message = (
            f"{VERBS[access.kind]} byte {byte} of {memory.label}, which {other} {also}"
            f"{VERBS[kind]}, and no barrier orders them"
        )
        # Vulkan and Direct3D both make each write of a texel whole, and filters rely on it.
        is_texture = isinstance(memory, Image) and not memory.shape.buffer
        self._findings.add(
            Finding(
                "data-race",
                "warning" if is_texture else "error",
                message,
                memory.name,
                frame.describe(lane),
                access.instruction.ordinal,
                list(self._sites)[stamp % _SHARED >> THREAD_BITS],
                "the other access",
            )
        )


def _rows(access: Access) -> Any:
    """What each lane stores, as bits."""
    value = access.frame.spread(access.value)
    return bits(value).reshape(len(value), -1)


def _changes(access: Access, lanes: Data) -> Data:
    position = access.frame.spread(access.position)[lanes]
    present = access.memory.bytes[position[:, None] + np.arange(access.size)]
    return (present != _rows(access)[lanes].view(U8)).any(axis=1)
