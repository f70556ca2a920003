"""Adds declarations, instructions and copies of functions to a module."""

from collections import defaultdict

from shaderbuild_backend_spirv.grammar import enum_value
from shaderbuild_backend_spirv.index import Index
from shaderbuild_backend_spirv.module import Instruction, Module

_LISTS_ALL_GLOBALS = 0x10400  # from this version on, an entry point's interface does


class Editor:
    def __init__(self, module: Module) -> None:
        self.index = Index(module)
        self.by_id = {item.id: item for item in module.instructions}
        self.functions: dict[int, list[Instruction]] = {}
        self.head = module.instructions[: len(module.instructions) - len(self.index.body)]
        self._module = module
        # Both go by the identity of the instruction that they stand beside.
        self._before: dict[int, list[Instruction]] = defaultdict(list)
        self._after: dict[int, list[Instruction]] = defaultdict(list)
        self._saved: dict[tuple[int, int], int] = {}
        self._restored: dict[tuple[int, int], int] = {}
        for item in self.index.body:
            if item.op == "OpFunction":
                body = self.functions[item.id] = []
            body.append(item)

    def finish(self) -> bytes:
        self._module.instructions = self.head + [
            each
            for body in self.functions.values()
            for item in body
            for each in (*self._before.get(id(item), ()), item, *self._after.get(id(item), ()))
        ]
        return self._module.to_bytes()

    def parts(self, type: int) -> list[int]:
        """The type of each member or element. A scalar has none."""
        item = self.by_id[type]
        if item.op == "OpTypeArray":
            return [item.operands[0]] * self.index.integer(item.operands[1])
        if item.op in ("OpTypeVector", "OpTypeMatrix"):
            return [item.operands[0]] * item.operands[1]
        return list(item.operands) if item.op == "OpTypeStruct" else []

    def declare(self, op: str, type: int, *operands: int) -> int:
        """A type or a constant, added unless the module has it."""
        for item in self.head:
            if (item.op, item.type, item.operands) == (op, type, operands):
                return item.id
        self.head.append(self._new(op, type, operands))
        return self.head[-1].id

    def pointer_to(self, type: int, storage: str) -> int:
        return self.declare("OpTypePointer", 0, enum_value("StorageClass", storage), type)

    def insert(self, before: Instruction, op: str, type: int, *operands: int) -> int:
        self._before[id(before)].append(item := self._new(op, type, operands))
        return item.id

    def save(self, value: int, before: Instruction) -> int:
        """Store a value in a new variable, which any function can read."""
        if (key := (value, id(before))) not in self._saved:
            pointer = self.pointer_to(self.by_id[value].type, "Private")
            variable = self._new("OpVariable", pointer, self.by_id[pointer].operands[:1])
            self.head.append(variable)
            if self._module.version >= _LISTS_ALL_GLOBALS:
                for entry in self.index.by_op["OpEntryPoint"]:
                    entry.operands += (variable.id,)
            self._before[id(before)].append(Instruction("OpStore", operands=(variable.id, value)))
            self._saved[key] = variable.id
        return self._saved[key]

    def restore(self, variable: int, after: Instruction) -> int:
        if (key := (variable, id(after))) not in self._restored:
            type = self.by_id[self.by_id[variable].type].operands[1]
            self._after[id(after)].append(load := self._new("OpLoad", type, (variable,)))
            self._restored[key] = load.id
        return self._restored[key]

    def copy(self, function: int) -> int:
        body = self.functions[function]
        fresh = {item.id: self._fresh() for item in body if item.id}
        self.functions[fresh[function]] = copies = [_renamed(item, fresh) for item in body]
        self.by_id |= {item.id: item for item in copies}
        for at, item in reversed(list(enumerate(self.head))):
            if item.op in ("OpDecorate", "OpName") and item.operands[0] in fresh:
                target, *rest = item.operands
                self.head.insert(at, Instruction(item.op, operands=(fresh[target], *rest)))
        return fresh[function]

    def _fresh(self) -> int:
        self._module.bound += 1
        return self._module.bound - 1

    def _new(self, op: str, type: int, operands: tuple[int, ...]) -> Instruction:
        item = Instruction(op, type, self._fresh(), operands)
        self.by_id[item.id] = item
        return item


def _renamed(item: Instruction, fresh: dict[int, int]) -> Instruction:
    places = set(item.id_places())
    if item.op == "OpSwitch":  # a label follows each 32-bit literal
        places.update(range(3, len(item.operands), 2))
    words = (fresh.get(w, w) if at in places else w for at, w in enumerate(item.operands))
    return Instruction(item.op, item.type, fresh.get(item.id, 0), tuple(words))
