"""The compute stage: cuts a dispatch into batches and gives each thread its ids."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from shaderbuild_gpusim.executor import Executable
from shaderbuild_gpusim.ir import U32, Data, Program
from shaderbuild_gpusim.lanes import Batch

_SMALL = 2048  # threads

Triple = tuple[int, int, int]


def batches(executable: Executable, groups: Triple, wave_size: int) -> Iterator[Batch]:
    program, total = executable.program, math.prod(groups)
    step = executable.groups_per_batch(math.prod(program.group_size))
    # A loop that never ends reaches the limit far sooner in one group than in a full batch.
    alone = executable.loops and total * math.prod(program.group_size) > _SMALL
    if alone:
        yield Groups(program, groups, 0, 1, wave_size)
    for first in range(alone, total, step):
        yield Groups(program, groups, first, min(step, total - first), wave_size)


class Groups(Batch):
    def __init__(
        self, program: Program, dispatch: Triple, first: int, count: int, wave_size: int
    ) -> None:
        super().__init__(first, count, math.prod(program.group_size), wave_size)
        self._program = program
        self._dispatch = dispatch
        if program.ports:
            self.stage = program.ports.stage

    def input(self, name: str, component: int) -> Data:
        size = self._program.group_size
        numbers = np.arange(self.first_group, self.first_group + self.groups, dtype=U32)
        group = position(numbers, self._dispatch)[component][:, None]
        index = self._index(np.arange(self.group_size, dtype=U32))
        local = position(index, size)[component]
        found = {
            "thread_id": lambda: group * size[component] + local,
            "group_id": lambda: group,
            "group_thread_id": lambda: local,
            "group_index": lambda: index,
            "group_count": lambda: np.array([self._dispatch[component]], U32),
            "wave_index": lambda: np.arange(self.group_size, dtype=U32) // self.wave_size,
            "wave_count": lambda: np.array([-(-self.group_size // self.wave_size)], U32),
        }[name]()  # type: ignore[no-untyped-call]
        if found.flat[0] == found.flat[-1] and (found == found.flat[0]).all():
            return found.flat[0]
        return np.ascontiguousarray(np.broadcast_to(found, (self.groups, self.group_size))).ravel()

    def describe(self, thread: int) -> str:
        group, lane = divmod(thread, self.group_size)
        local = position(self._index(lane), self._program.group_size)
        return (
            f"group {position(group, self._dispatch)}, thread {local}, lane {lane % self.wave_size}"
        )

    def _index(self, lane: Data) -> Data:
        """SV_GroupIndex of the nth lane of a group."""
        if not self._program.square_quads:
            return lane
        width = self._program.group_size[0]
        row, quad = divmod(lane // 4, width // 2)
        return (2 * row + lane // 2 % 2) * width + 2 * quad + lane % 2


def position(number: Any, size: Triple) -> tuple[Any, Any, Any]:
    return number % size[0], number // size[0] % size[1], number // (size[0] * size[1])
