"""The compute stage: cuts a dispatch into batches and gives each thread its ids."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from shaderbuild_gpusim.checkers.races import THREAD_BITS
from shaderbuild_gpusim.executor import Executable
from shaderbuild_gpusim.ir import U32, Data, Program
from shaderbuild_gpusim.lanes import Batch
from shaderbuild_gpusim.machine import BindingError

MAX_GROUPS = 65535  # along each axis
MAX_GROUP_THREADS = 1024
MAX_THREADS = 1 << THREAD_BITS - 1
_SMALL = 2048  # threads

Triple = tuple[int, int, int]


def grid(groups: Sequence[int], size: int) -> Triple:
    """A dispatch of groups with `size` threads each, checked against the limits."""
    if not 1 <= len(groups) <= 3 or not all(1 <= count <= MAX_GROUPS for count in groups):
        raise BindingError(
            f"a dispatch has 1 to {MAX_GROUPS:,} groups along each of up to three axes, "
            f"not {list(groups)}"
        )
    if size > MAX_GROUP_THREADS:
        raise BindingError(f"a group has at most {MAX_GROUP_THREADS:,} threads, not {size:,}")
    if (threads := math.prod(groups) * size) > MAX_THREADS:
        raise BindingError(f"a dispatch has at most {MAX_THREADS:,} threads, not {threads:,}")
    return triple(groups)


def triple(counts: Sequence[int]) -> Triple:
    x, y, z = (*map(int, counts), 1, 1)[:3]
    return x, y, z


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
