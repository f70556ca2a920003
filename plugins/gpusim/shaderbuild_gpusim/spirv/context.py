"""What the translations of SPIR-V's instructions share."""

from collections.abc import Callable, Sequence
from typing import Any

from shaderbuild_backend_spirv.index import Index
from shaderbuild_backend_spirv.module import Instruction
from shaderbuild_gpusim.builder import Builder
from shaderbuild_gpusim.ir import Type, Value
from shaderbuild_gpusim.spirv.types import Types

Scalars = Sequence[Value]


class Context:
    def __init__(self, index: Index) -> None:
        self.index = index
        self.builder = Builder()
        self.types = Types(index, self.integer)
        self.values: dict[int, Any] = {}  # by id: Scalars, or a `pointers.Reference`
        self.type_of: dict[int, int] = {}
        self.non_uniform: set[int] = set()

    def integer(self, id: int) -> int:
        return int(self.values[id][0].constant)

    def args(self, item: Instruction, start: int = 0) -> list[Scalars]:
        return [self.values[id] for id in item.operands[start:]]

    def result(self, item: Instruction) -> Type:
        return self.types.scalars(item.type)[0]

    def columns(self, id: int) -> list[Scalars]:
        """Of a matrix."""
        values = self.values[id]
        rows = len(values) // self.types.count(self.type_of[id])
        return [values[start : start + rows] for start in range(0, len(values), rows)]


Translation = Callable[[Context, Instruction], Any]


def each(function: Callable[..., Value], *args: Scalars) -> list[Value]:
    """Apply a function to each component. A scalar goes with every one."""
    count = max(map(len, args))
    return [function(*(arg[n % len(arg)] for arg in args)) for n in range(count)]
