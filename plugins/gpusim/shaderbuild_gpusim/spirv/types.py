"""SPIR-V's types as flat lists of scalars, and where those lie in memory."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from shaderbuild_backend_spirv.index import Index
from shaderbuild_gpusim.ir import BOOL, FLOAT, U32, U64, UNSIGNED, Type, Unsupported

ARRAYS = ("OpTypeArray", "OpTypeRuntimeArray")
_SEQUENCES = (*ARRAYS, "OpTypeVector", "OpTypeMatrix")
_OPAQUE = {
    "OpTypeVoid": [],
    "OpTypeBool": [BOOL],
    "OpTypePointer": [U64],
    "OpTypeImage": [U32],
    "OpTypeAccelerationStructureKHR": [U32],
    "OpTypeSampler": [U32],
    "OpTypeSampledImage": [U32, U32],
}


class Laid(NamedTuple):
    """A type with the strides that an enclosing struct gives to matrices. 0 is packed."""

    type: int
    column_stride: int = 0
    component_stride: int = 0


class Types:
    def __init__(self, index: Index, integer: Callable[[int], int]) -> None:
        self._index = index
        self._integer = integer
        self.scalars = functools.cache(self._scalars)
        self.size = functools.cache(self._size)

    def op(self, type: int) -> str:
        return self._index.by_id[type].op

    def operands(self, type: int) -> tuple[int, ...]:
        return self._index.by_id[type].operands

    def count(self, type: int) -> int:
        """How many elements or members. A runtime array has none."""
        op, operands = self.op(type), self.operands(type)
        if op in ARRAYS:
            return self._integer(operands[1]) if operands[1:] else 0
        return len(operands) if op == "OpTypeStruct" else operands[1]

    def span(self, type: int, path: tuple[int, ...]) -> slice:
        """Which of a composite's scalars belong to one of its parts."""
        start = 0
        for step in path:
            parts = self.operands(type)
            if self.op(type) == "OpTypeStruct":
                start += sum(len(self.scalars(member)) for member in parts[:step])
                type = parts[step]
            else:
                type = parts[0]
                start += step * len(self.scalars(type))
        return slice(start, start + len(self.scalars(type)))

    def element(self, laid: Laid) -> tuple[int, Laid]:
        """The stride and the element of an array, a matrix or a vector."""
        op, inner = self.op(laid.type), laid._replace(type=self.operands(laid.type)[0])
        if op in ARRAYS:
            stride = self._index.decorations(laid.type).get("ArrayStride", (0,))[0]
        else:
            stride = laid.column_stride if op == "OpTypeMatrix" else laid.component_stride
        return stride or self.size(inner), inner

    def members(self, struct: int) -> list[tuple[int, Laid]]:
        found, end = [], 0
        for number, member in enumerate(self.operands(struct)):
            decorations = self._index.decorations((struct, number))
            stride = decorations.get("MatrixStride", (0,))[0]
            sizes = [max(scalar.itemsize, 4 * (scalar == BOOL)) for scalar in self._kinds(member)]
            laid = Laid(member, stride)
            if "RowMajor" in decorations:
                laid = Laid(member, sizes[0], stride)
            offset = decorations.get("Offset", (end + -end % max(sizes, default=1),))[0]
            found.append((offset, laid))
            end = offset + self.size(laid)
        return found

    def offsets(self, laid: Laid) -> list[int]:
        """Of each scalar."""
        op = self.op(laid.type)
        if op == "OpTypeStruct":
            members = self.members(laid.type)
            return [start + offset for start, member in members for offset in self.offsets(member)]
        if op in _SEQUENCES:
            stride, inner = self.element(laid)
            within = self.offsets(inner)
            return [stride * n + offset for n in range(self.count(laid.type)) for offset in within]
        return [4 * n for n in range(len(self.scalars(laid.type)))]

    def _size(self, laid: Laid) -> int:
        op = self.op(laid.type)
        if op == "OpTypeStruct":
            end = max((at + self.size(member) for at, member in self.members(laid.type)), default=0)
            return end + -end % max([4, *(scalar.itemsize for scalar in self._kinds(laid.type))])
        if op in _SEQUENCES:
            return self.count(laid.type) * self.element(laid)[0]
        return sum(4 if scalar == BOOL else scalar.itemsize for scalar in self.scalars(laid.type))

    def _kinds(self, type: int) -> list[Type]:
        """The scalar types in a type, without repeating them for each element."""
        if self.op(type) == "OpTypeStruct":
            return [kind for member in self.operands(type) for kind in self._kinds(member)]
        if self.op(type) in _SEQUENCES:
            return self._kinds(self.operands(type)[0])
        return self.scalars(type)

    def _scalars(self, type: int) -> list[Type]:
        op, operands = self.op(type), self.operands(type)
        if op in ("OpTypeInt", "OpTypeFloat"):
            return [(UNSIGNED if op == "OpTypeInt" else FLOAT)[operands[0] // 8]]
        if op == "OpTypeStruct":
            return [scalar for member in operands for scalar in self.scalars(member)]
        if op in _SEQUENCES:
            return self.scalars(operands[0]) * self.count(type)
        if op not in _OPAQUE:
            raise Unsupported(f"the SPIR-V type {op}")
        return _OPAQUE[op]
