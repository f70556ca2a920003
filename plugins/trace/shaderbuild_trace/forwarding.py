"""Spares the loads of local variables whose values are known, and the stores that none needs.

Before legalisation, SPIR-V loads a variable at each use, and every load would need a shadow.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from shaderbuild_gpusim.builder import START, Builder, Pointer
from shaderbuild_gpusim.ir import Block, Instruction, Type, Value


class Forwarding(Builder):
    def __init__(self) -> None:
        super().__init__()
        self._known: dict[Value, dict[int, Value]] = defaultdict(dict)  # by handle and place
        self._known_in = self.block
        self.unread: dict[Value, list[tuple[Block, Instruction]]] = {}
        """The stores to each variable that is entered here, until a load needs them."""

    def drop_unread(self) -> None:
        blocks = {each: block for stores in self.unread.values() for block, each in stores}
        for block in set(blocks.values()):
            block.instructions = [each for each in block.instructions if each not in blocks]

    def emit(
        self, op: str, types: Sequence[Type], *args: Value, detail: Any = None
    ) -> tuple[Value, ...]:
        if op in ("ray", "atomic"):  # another shader may change a payload
            self._known.clear()
        if op in ("load", "atomic"):
            self.unread.pop(args[0], None)
        return super().emit(op, types, *args, detail=detail)

    def load(self, pointer: Pointer, type: Type) -> Value:
        if not self._is_fixed(pointer):
            return super().load(pointer, type)
        cells = self._cells(pointer)
        if (known := cells.get(pointer.displacement)) is None or known.type != type:
            known = cells[pointer.displacement] = super().load(pointer, type)
        return known

    def store(self, pointer: Pointer, value: Value) -> None:
        super().store(pointer, value)
        if self._is_fixed(pointer):
            self._cells(pointer)[pointer.displacement] = value
            self.unread.get(pointer.handle, []).append((self.block, self.block.instructions[-1]))
        elif pointer.space == "private":
            self._known.clear()

    def _is_fixed(self, pointer: Pointer) -> bool:
        """Whether it is one place within a lane's own variable."""
        number = pointer.handle.constant
        if pointer.space != "private" or pointer.offset is not START or number is None:
            return False
        return bool(pointer.displacement < self.variables[number - 1].size)

    def _cells(self, pointer: Pointer) -> dict[int, Value]:
        if self._known_in is not self.block:
            self._known.clear()
            self._known_in = self.block
        return self._known[pointer.handle]
