"""Which descriptors a case reads, writes, misses or never touches, in the binary that ships."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from shaderbuild_gpusim.api import Result, Shader
from shaderbuild_gpusim.events import Access, Observer
from shaderbuild_gpusim.ir import Data, Instruction, Program
from shaderbuild_gpusim.lanes import Frame
from shaderbuild_gpusim.storage import Memory, Table
from shaderbuild_reflect.model import HEAPS
from shaderbuild_trace import probes
from shaderbuild_trace.subject import Subject

_KINDS = {"load": "read", "store": "written", "atomic": "updated"}
_QUIET_KINDS = {"sample": "sampled", "gather": "sampled"}

_Tally = Counter[tuple[str, int]]
"""Accesses by kind and ordinal."""


class Use(Struct):
    kind: str
    stage: str
    instruction: int
    file: str | None
    line: int | None
    count: int  # of scalars, texels or samples


class Descriptor(Struct):
    name: str
    index: int | None  # in an array or a heap
    uses: list[Use]  # none: it was never touched


class Accesses(Struct):
    target: str
    descriptors: list[Descriptor]
    notes: list[str]


class _Tracker(Observer):
    def __init__(self) -> None:
        self.touched: dict[int, _Tally] = defaultdict(Counter)  # by the resource's identity
        self.missed: dict[tuple[str, int], _Tally] = defaultdict(Counter)

    def instrument(self, program: Program) -> Program:
        return probes.with_quiet_uses(program, self._quiet)

    def access(self, access: Access) -> None:
        self._count(access, _KINDS[access.kind])

    def outside(self, access: Access, where: str) -> None:
        self._count(access, f"{_KINDS[access.kind]} out of bounds")

    def descriptor(self, instruction: Instruction, frame: Frame, table: Table, index: Data) -> None:
        for number, count in _tally(frame, index):
            if number >= len(table.entries) or table.entries[number] is None:
                kind = "out of range" if number >= len(table.entries) else "not bound"
                self.missed[table.name, number][kind, instruction.ordinal] += count

    def _count(self, access: Access, kind: str) -> None:
        if access.memory.space == "resource":
            tally = self.touched[id(access.memory)]
            tally[kind, access.instruction.ordinal] += len(access.frame.lanes)

    def _quiet(self, instruction: Instruction, frame: Frame, handles: Sequence[Data]) -> None:
        key = _QUIET_KINDS.get(instruction.op, "queried"), instruction.ordinal
        for handle in handles:
            for number, count in _tally(frame, handle):
                if resource := frame.machine.resources[number]:
                    self.touched[id(resource)][key] += count


def accesses(subject: Subject, shader: Shader, wave_size: int | None) -> Accesses:
    tracker = _Tracker()
    result = subject.run(shader, subject.wave_size(wave_size), tracker)
    tallies = {key: tracker.touched[id(each)] for key, each in _bound(result, tracker)}
    tallies |= tracker.missed.items()
    # The compiler drops what the code cannot reach.
    dropped = subject.case.bind.keys() - result.resources.keys() - shader.constants
    tallies |= {(name, None): Counter() for name in dropped}
    sites = subject.sites(shader, (n for tally in tallies.values() for _, n in tally))
    descriptors = []
    for name, index in sorted(tallies, key=lambda key: (key[0], key[1] or 0)):
        uses = [
            Use(
                kind,
                shader.reflection.stage,
                n,
                sites[n].file or None,
                sites[n].line or None,
                count,
            )
            for (kind, n), count in sorted(tallies[name, index].items(), key=lambda use: use[0][1])
        ]
        descriptors.append(Descriptor(name, index, uses))
    notes = [f"the run stopped: {finding.message}" for finding in result.findings]
    return Accesses(shader.reflection.target, descriptors, notes)


def _bound(result: Result, tracker: _Tracker) -> Iterator[tuple[tuple[str, int | None], object]]:
    for name, held in result.resources.items():
        for index, each in enumerate(held) if isinstance(held, list) else [(None, held)]:
            if each is not None:
                yield (name, index), each
            # Every entry of a heap has a counter, in case the shader wants one.
            if (
                isinstance(each, Memory)
                and each.counter
                and (name not in HEAPS or id(each.counter) in tracker.touched)
            ):
                yield (f"{name}'s counter", index), each.counter


def _tally(frame: Frame, numbers: Data) -> Iterator[tuple[int, int]]:
    found, counts = np.unique(frame.spread(numbers), return_counts=True)
    return zip(found.tolist(), counts.tolist(), strict=True)
