"""A module's declarations by id, and its names and decorations."""

import operator
from collections import defaultdict
from collections.abc import Callable, Mapping

from shaderbuild.errors import BinaryError
from shaderbuild_backend_spirv.grammar import ENUMS, OPCODES, enum_name
from shaderbuild_backend_spirv.module import Instruction, Module, read_string

Decorations = Mapping[str, tuple[int, ...]]
"""Operands by decoration: `{"Binding": (3,), "Flat": ()}`."""

ACCESS_CHAINS = ("OpAccessChain", "OpInBoundsAccessChain")
_FOLDS: dict[str, Callable[[int, int], int]] = {
    "OpIAdd": operator.add,
    "OpISub": operator.sub,
    "OpIMul": operator.mul,
    "OpUDiv": operator.floordiv,
    "OpSDiv": operator.floordiv,
    "OpShiftLeftLogical": lambda value, bits: value << bits % 32,
    "OpShiftRightLogical": operator.rshift,
    "OpShiftRightArithmetic": operator.rshift,
}


class Index:
    """Look-ups into a module. `target` is an id, or (struct, index) for a member."""

    def __init__(self, module: Module) -> None:
        self.by_id: dict[int, Instruction] = {}
        self.by_op: dict[str, list[Instruction]] = defaultdict(list)
        self.body: list[Instruction] = []  # from the first function on
        self._names: dict[int | tuple[int, int], tuple[int, ...]] = {}
        self._decorations: dict[int | tuple[int, int], dict[str, tuple[int, ...]]] = {}
        self._folded: dict[int, int] = {}
        known = ENUMS["Decoration"].get
        for at, item in enumerate(module.instructions):
            op, words = item.op, item.operands
            if op == "OpName":
                self._names[words[0]] = words[1:]
            elif op == "OpMemberName":
                self._names[words[0], words[1]] = words[2:]
            elif op in ("OpDecorate", "OpDecorateId", "OpDecorateString"):
                self._decorations.setdefault(words[0], {})[known(words[1], "")] = words[2:]
            elif op == "OpMemberDecorate":
                member = words[0], words[1]
                self._decorations.setdefault(member, {})[known(words[2], "")] = words[3:]
            elif op == "OpFunction":
                self.body = module.instructions[at:]
                break
            else:
                self.by_id[item.id] = item
                self.by_op[op].append(item)

    def name(self, target: int | tuple[int, int]) -> str:
        return read_string(self._names.get(target, ()))[0]

    def decorations(self, target: int | tuple[int, int]) -> Decorations:
        return self._decorations.get(target, {})

    def variables(self, *storage: str) -> list[Instruction]:
        """The global variables of these storage classes."""
        return [v for v in self.by_op["OpVariable"] if storage_class(v) in storage]

    def pointee(self, variable: Instruction) -> Instruction:
        return self.by_id[self.by_id[variable.type].operands[1]]

    def unwrap(self, kind: Instruction) -> tuple[list[int], Instruction]:
        """An array type's lengths, outermost first and 0 if unbounded, and its element."""
        if kind.op not in ("OpTypeArray", "OpTypeRuntimeArray"):
            return [], kind
        lengths, element = self.unwrap(self.by_id[kind.operands[0]])
        return [self.integer(kind.operands[1]) if kind.operands[1:] else 0, *lengths], element

    def integer(self, constant: int) -> int:
        """A constant's value, with specialization constants at their defaults."""
        item = self.by_id[constant]
        if item.op in ("OpConstant", "OpSpecConstant"):
            return item.operands[0]
        op = OPCODES[item.operands[0]].name if item.op == "OpSpecConstantOp" else item.op
        if constant not in self._folded:
            if op == "OpCompositeExtract":
                value = self.integer(self.by_id[item.operands[1]].operands[item.operands[2]])
            elif op in _FOLDS:
                value = _FOLDS[op](*map(self.integer, item.operands[1:]))
            else:
                raise BinaryError(f"a size in the SPIR-V module is an {op}, which is not supported")
            self._folded[constant] = value & 0xFFFFFFFF
        return self._folded[constant]


def storage_class(variable: Instruction) -> str:
    return enum_name("StorageClass", variable.operands[0])
