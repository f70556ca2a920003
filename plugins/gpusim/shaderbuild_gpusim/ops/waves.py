"""Operations across the active lanes of each wave."""

import numpy as np

from shaderbuild_gpusim.ir import BOOL, U32, Data, Instruction
from shaderbuild_gpusim.lanes import Frame
from shaderbuild_gpusim.ops.arithmetic import bits
from shaderbuild_gpusim.ops.memory import Operation
from shaderbuild_gpusim.ops.scans import COMBINE, Runs, as_operand


def waves(frame: Frame) -> Runs:
    return Runs(frame.pick(frame.batch.seat) >> frame.batch.wave_size.bit_length() - 1)


def _lane(frame: Frame) -> Data:
    return (frame.pick(frame.batch.seat) & frame.batch.wave_size - 1).astype(U32)


def _first(frame: Frame, instruction: Instruction, value: Data) -> list[Data]:
    runs = waves(frame)
    return [runs.repeat(value[runs.starts]) if value.ndim else value]


def _read(frame: Frame, instruction: Instruction, value: Data, lane: Data) -> list[Data]:
    """Another lane's value, or 0 if that lane is not active."""
    batch = frame.batch
    seats = frame.pick(batch.seat)
    seated = np.zeros(int(seats[-1]) + batch.wave_size + 1, value.dtype)
    seated[seats] = value
    return [seated[np.where(lane < batch.wave_size, (seats & -batch.wave_size) + lane, -1)]]


def _reduce(frame: Frame, instruction: Instruction, value: Data) -> list[Data]:
    operand = as_operand(instruction.detail, frame.spread(value))
    return [waves(frame).total(COMBINE[instruction.detail], operand).view(value.dtype)]


def _exclusive(runs: Runs, combine: str, values: Data) -> Data:
    empty = ~values.dtype.type(0) if combine == "and" else int(combine == "mul")
    return runs.before(runs.running(COMBINE[combine], values), empty)


def _prefix(frame: Frame, instruction: Instruction, value: Data, *mask: Data) -> list[Data]:
    """Over the earlier lanes; with a mask's four words, over those that give the same mask."""
    values = frame.spread(value)
    if not mask:
        return [_exclusive(waves(frame), instruction.detail, values)]
    active = _words(frame, waves(frame), _lane(frame), BOOL.type(True))
    order, runs = _partition(frame, [a & b for a, b in zip(mask, active, strict=True)])
    return [_unsorted(order, _exclusive(runs, instruction.detail, values[order]))]


def _words(frame: Frame, runs: Runs, lane: Data, condition: Data) -> list[Data]:
    flags = condition.astype(U32) << (lane & 31)
    return [
        runs.total(np.bitwise_or, flags * (lane >> 5 == word))
        if 32 * word < frame.batch.wave_size
        else U32.type(0)
        for word in range(4)
    ]


def _match(frame: Frame, instruction: Instruction, *values: Data) -> list[Data]:
    order, runs = _partition(frame, [bits(value) for value in values])
    words = _words(frame, runs, _lane(frame)[order], BOOL.type(True))
    return [_unsorted(order, frame.spread(word)) for word in words]


def _partition(frame: Frame, keys: list[Data]) -> tuple[Data, Runs]:
    """An order that brings together the lanes of a wave that have equal keys."""
    columns = [*map(frame.spread, keys), frame.pick(frame.batch.seat) // frame.batch.wave_size]
    order = np.lexsort(columns)
    starts = np.any([Runs(column[order]).first for column in columns], axis=0)
    return order, Runs(np.cumsum(starts))


def _unsorted(order: Data, values: Data) -> Data:
    restored = np.empty_like(values)
    restored[order] = values
    return restored


OPERATIONS: dict[str, Operation] = {
    "wave_size": lambda frame, _: [U32.type(frame.batch.wave_size)],
    "wave_lane": lambda frame, _: [_lane(frame)],
    "wave_is_first": lambda frame, _: [waves(frame).first],
    "wave_first": _first,
    "wave_read": _read,
    "wave_reduce": _reduce,
    "wave_prefix": _prefix,
    "wave_ballot": lambda frame, _, condition: _words(frame, waves(frame), _lane(frame), condition),
    "wave_match": _match,
}
