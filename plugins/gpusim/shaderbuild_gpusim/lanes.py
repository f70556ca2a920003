"""Lanes in flight. A batch is all that run together; a frame is those at one place in the code.

A frame holds its values packed, one entry for each of its own lanes, so that idle lanes cost
nothing and no operation needs a mask. Values from before a split stay in the batch until read.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from shaderbuild_gpusim.ir import Data, Value

if TYPE_CHECKING:
    from shaderbuild_gpusim.machine import Machine

_SPLITS_KEPT = 8


class Batch(ABC):
    """Whole groups of lanes. A stage says what its lanes' inputs are, and how to name one."""

    stage = "compute"

    def __init__(self, first_group: int, groups: int, group_size: int, wave_size: int) -> None:
        self.first_group = first_group
        self.groups = groups
        self.group_size = group_size
        self.wave_size = wave_size
        self.size = groups * group_size
        self.first_thread = first_group * group_size
        self.values: dict[Value, Data] = {}

    @abstractmethod
    def input(self, name: str, component: int) -> Data:
        """A system value for all the lanes."""

    @abstractmethod
    def describe(self, thread: int) -> str:
        """Name a thread, given its number in the whole dispatch."""

    def coordinates(self) -> dict[str, Data]:
        """The numbers by which a debugger picks a lane."""
        return {name: self.input("thread_id", axis) for axis, name in enumerate("xyz")}

    @cached_property
    def lanes(self) -> Data:
        return np.arange(self.size)

    @cached_property
    def group(self) -> Data:
        return np.repeat(np.arange(self.groups), self.group_size)

    @cached_property
    def seat(self) -> Data:
        """Wave times wave size, plus lane. A group's last wave may have empty seats."""
        spare = -self.group_size % self.wave_size
        return self.lanes + self.group * spare if spare else self.lanes


class Frame(dict[Value, Data]):
    __slots__ = ("batch", "borrowed", "lanes", "machine", "splits", "steps", "whole")

    def __init__(self, machine: "Machine", batch: Batch, lanes: Data, steps: int = 0) -> None:
        self.machine = machine
        self.batch = batch
        self.lanes = lanes  # places in the batch, ascending
        self.whole = len(lanes) == batch.size
        self.steps = steps
        self.borrowed: dict[Value, Data] = {}
        # The latest splits that led here: the lanes that were split, and our places among them.
        self.splits: tuple[tuple[Data, Data], ...] = ()

    def __missing__(self, value: Value) -> Data:
        data = value.constant
        if data is None:
            data = self.borrowed[value] = self.pick(self.batch.values[value])
        self[value] = data
        return data

    def pick(self, data: Data) -> Data:
        """This frame's part of what is given for the whole batch."""
        return data if self.whole or not data.ndim else data.take(self.lanes)

    def spread(self, data: Data) -> Data:
        """An entry for each lane, even of a value that they share."""
        return data if data.ndim else np.full(len(self.lanes), data)

    def describe(self, index: int = 0) -> str:
        return self.batch.describe(self.batch.first_thread + int(self.lanes[index]))

    def owns(self, value: Value) -> bool:
        """Whether the batch's copy of a value is out of date for these lanes."""
        return value in self and self[value] is not self.borrowed.get(value)

    def part(self, indices: Data, needed: Iterable[Value] = ()) -> "Frame":
        part = Frame(self.machine, self.batch, self.lanes.take(indices), self.steps)
        part.splits = (*self.splits[-_SPLITS_KEPT:], (self.lanes, indices))
        for value in needed:
            if self.owns(value):
                part[value] = take(self[value], indices)
        return part


def take(data: Data, indices: Data) -> Data:
    return data.take(indices) if data.ndim else data


def merge(frames: list[Frame], needed: Iterable[Value]) -> Frame:
    first, batch = frames[0], frames[0].batch
    count = sum(len(frame.lanes) for frame in frames)
    source = first.splits[-1][0] if first.splits else ()
    # Undoing one split is the usual case, and costs no more than the split did.
    undoes = count == len(source) < batch.size and all(
        frame.splits and frame.splits[-1][0] is source for frame in frames
    )
    if undoes or count == batch.size:
        lanes = source if undoes else batch.lanes
    else:
        lanes = np.sort(np.concatenate([frame.lanes for frame in frames]))
    merged = Frame(first.machine, batch, lanes, max(frame.steps for frame in frames))
    merged.splits = first.splits[:-1] if undoes else ()
    for value in needed:
        owners = [frame for frame in frames if frame.owns(value)]
        if not owners:
            continue
        if len(owners) == len(frames) and all(_same(first[value], each[value]) for each in owners):
            merged[value] = first[value]
        elif undoes:
            data = merged[value] = np.empty(count, value.type)
            for frame in frames:
                data[frame.splits[-1][1]] = frame[value]
        else:
            # Arrays are shared between values, so none is ever changed in place.
            data = np.empty(batch.size, value.type)
            data[:] = batch.values.get(value, 0)
            for frame in owners:
                data[frame.lanes] = frame[value]
            batch.values[value] = data
    return merged


def _same(a: Data, b: Data) -> bool:
    return not a.ndim and not b.ndim and (a is b or a.tobytes() == b.tobytes())
