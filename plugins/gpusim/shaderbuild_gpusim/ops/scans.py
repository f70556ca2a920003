"""Sums and the like over runs of neighbouring entries, which waves and atomics both need."""

from collections.abc import Callable

import numpy as np

from shaderbuild_gpusim.ir import Data
from shaderbuild_gpusim.ops.arithmetic import signed

COMBINE: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "min": np.fmin,
    "max": np.fmax,
    "smin": np.minimum,
    "smax": np.maximum,
}


def as_operand(combine: str, values: Data) -> Data:
    return signed(values) if combine in ("smin", "smax") else values


class Runs:
    """The runs of equal keys in a sorted array."""

    def __init__(self, keys: Data) -> None:
        self.first = np.ones(len(keys), bool)
        np.not_equal(keys[1:], keys[:-1], out=self.first[1:])
        self.starts = self.first.nonzero()[0]
        self.ends = np.append(self.starts[1:], len(keys))
        self.lengths = self.ends - self.starts

    def repeat(self, each: Data) -> Data:
        return np.repeat(each, self.lengths)

    def total(self, combine: np.ufunc, values: Data) -> Data:
        return self.repeat(combine.reduceat(values, self.starts, dtype=values.dtype))

    def running(self, combine: Callable[[Data, Data], Data], values: Data) -> Data:
        """Each entry combined with all before it in its run."""
        if combine is np.add and values.dtype.kind == "u":
            sums = np.cumsum(values, dtype=values.dtype)
            return sums - self.repeat((sums - values)[self.starts])
        rank = np.arange(len(values)) - self.repeat(self.starts)
        values = values.copy()
        for power in range(int(self.lengths.max() - 1).bit_length()):
            step = 1 << power
            combined = combine(values[:-step], values[step:])
            np.copyto(values[step:], combined, where=rank[step:] >= step)
        return values

    def before(self, values: Data, initial: Data) -> Data:
        """Each entry's predecessor, with `initial` at the start of each run."""
        shifted = np.roll(values, 1)
        shifted[self.starts] = initial
        return shifted
