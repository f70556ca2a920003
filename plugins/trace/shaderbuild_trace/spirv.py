"""Marks a SPIR-V program as DXC first writes it, before legalisation.

Then every variable is in memory under its source name, and every assignment is a store.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shaderbuild_backend_spirv.grammar import enum_name
from shaderbuild_backend_spirv.index import ACCESS_CHAINS, Index
from shaderbuild_backend_spirv.module import Instruction
from shaderbuild_gpusim.builder import Pointer
from shaderbuild_gpusim.calls import Call
from shaderbuild_gpusim.ir import U32, U64, Data, Unsupported, Value
from shaderbuild_gpusim.rays import spirv as library
from shaderbuild_gpusim.spirv import decoder, pointers
from shaderbuild_gpusim.spirv.context import Scalars
from shaderbuild_gpusim.spirv.listing import sites
from shaderbuild_gpusim.spirv.types import ARRAYS, Laid
from shaderbuild_trace.forwarding import Forwarding
from shaderbuild_trace.probes import Marker, Place
from shaderbuild_trace.source import Doubts
from shaderbuild_trace.values import COMPONENTS, Change, Leaf

Path = tuple[str | tuple[Value, bool], ...]
"""Text, or an index and whether it picks a vector's component."""

_PAYLOAD = "TaskPayloadWorkgroupEXT"
_OWN = ("Function", "Private", "Workgroup", _PAYLOAD)
_OPAQUE = ("OpTypePointer", "OpTypeImage", "OpTypeSampler", "OpTypeAccelerationStructureKHR")
# These carry the line of whatever came before them.
_BOOKKEEPING = ("OpLabel", "OpVariable", "OpLoopMerge", "OpSelectionMerge", "OpSwitch", "OpBranch")
_ARGUMENT = "param.var."
_NAME = re.compile(r"[^\W\d]\w*")


class Decoder(decoder.Decoder):
    def __init__(self, doubts: Doubts, index: Index, specialization: Mapping[int, float]) -> None:
        super().__init__(index, specialization)
        self.context.builder = self._forwarding = Forwarding()
        self._doubts, self._index, self._types = doubts, index, self.context.types
        self._marker, self._sites = Marker(self.context.builder), sites(index)
        self._leaves = functools.cache(self._leaves_of)
        self._paths: dict[int, list[Path]] = {}  # a pointer's name, then its callers' names for it
        self._loaded = (0, 0)  # a payload, and its latest value
        self._depth = 0  # 1 is the wrapper that DXC puts around the entry point

    def inline(self, function: int, arguments: Sequence[Any]) -> Scalars:
        self._depth += 1
        if self._depth == 2:
            self._mark_inputs(function, arguments)
        results = super().inline(function, arguments)
        self._depth -= 1
        if not self._depth:
            self._forwarding.drop_unread()
        return results

    def _mark_inputs(self, function: int, arguments: Sequence[Any]) -> None:
        context = self.context
        for (ordinal, item), argument in zip(
            self._functions[function][1:], arguments, strict=False
        ):
            context.builder.ordinal = ordinal
            context.values[item.id], context.type_of[item.id] = argument, item.type
            self._mark(item.id, self._load(item.id))

    def _load(self, pointer: int) -> Any:
        return super()._value(Instruction("OpLoad", operands=(pointer,)))

    def _control(self, call: Call, item: Instruction) -> None:
        self._reach(item)
        if item.op == "OpReturnValue" and self._is_alias(self.context.type_of[item.operands[0]]):
            return call.leave(self._as_number(item.operands[0]))
        return super()._control(call, item)

    def _value(self, item: Instruction) -> Any:
        context, words = self.context, item.operands
        self._reach(item)
        if item.op == "OpVariable":
            name = self._index.name(item.id).removeprefix(_ARGUMENT)
            named = name and "." not in name and self._storage(item.type) in _OWN
            self._paths[item.id] = [(name,)] if named else []
        elif item.op in ACCESS_CHAINS:
            self._paths[item.id] = self._extended_paths(item)
        elif item.op == "OpFunctionCall":
            self._name_parameters(words[0], words[1:])
        elif item.op == "OpStore" and self._is_alias(context.type_of[words[1]]):
            context.values[0], context.type_of[0] = (
                self._as_number(words[1]),
                context.type_of[words[1]],
            )
            item = Instruction("OpStore", operands=(words[0], 0))
        elif item.op == "OpCompositeConstruct":
            for id in filter(lambda id: self._is_alias(context.type_of[id]), words):
                context.values[id] = self._as_number(id)
        found = super()._value(item)
        is_local = item.op == "OpVariable" and self._storage(item.type) == "Function"
        if is_local and isinstance(found, pointers.InMemory):
            self._forwarding.unread[found.pointer.handle] = []
        if item.op == "OpLoad" and self._storage(context.type_of[words[0]]) == _PAYLOAD:
            self._loaded = words[0], item.id
        if item.op == "OpStore" and self._depth > 1 and not self._is_onto_itself(item):
            self._mark(words[0], context.values[item.operands[1]])
        elif item.op.startswith("OpAtomic") and self._paths.get(words[0]):
            self._mark(words[0], self._load(words[0]))
        elif isinstance(found, list) and item.type and self._is_alias(item.type):
            handle = context.builder.cast("convert", found[0], U32)
            return pointers.InMemory(Laid(self._pointee(item.type)), Pointer(handle, "resource"))
        return found

    def _place(self) -> Place:
        return Place(*self._sites[self.context.builder.ordinal][1:3])

    def _reach(self, item: Instruction) -> None:
        if self._depth > 1 and not item.op.startswith(_BOOKKEEPING) and not self._is_copy(item):
            self._marker.reach(self._place())

    def _is_copy(self, item: Instruction) -> bool:
        """DXC puts the copying of an output or a payload at its declaration."""
        if item.op == "OpStore" or item.op in ACCESS_CHAINS:
            storage = self._storage(self.context.type_of[item.operands[0]])
            return storage == "Output" or self._is_onto_itself(item)
        return item.op == "OpCompositeExtract"

    def _is_onto_itself(self, item: Instruction) -> bool:
        """As `DispatchMesh` copies its payload."""
        return item.op == "OpStore" and self._loaded == (item.operands[0], item.operands[1])

    def _storage(self, pointer: int) -> str:
        return enum_name("StorageClass", self._types.operands(pointer)[0])

    def _pointee(self, pointer: int) -> int:
        return self._types.operands(pointer)[1]

    def _is_alias(self, type: int) -> bool:
        """A variable of a buffer type holds a pointer, which legalisation would remove."""
        is_pointer = self._types.op(type) == "OpTypePointer"
        return is_pointer and self._storage(type) in ("Uniform", "StorageBuffer")

    def _as_number(self, id: int) -> list[Value]:
        builder, held = self.context.builder, self.context.values[id]
        if isinstance(held, pointers.Bound) and self._types.op(held.type) not in ARRAYS:
            handle = builder.descriptor(held.slot, held.index, held.non_uniform)
        elif isinstance(held, pointers.InMemory):
            handle = held.pointer.handle
        else:
            raise Unsupported("a local array of buffers without legalisation")
        return [builder.cast("convert", handle, U64)]

    def _name_parameters(self, function: int, arguments: Sequence[int]) -> None:
        for (_, parameter), argument in zip(self._functions[function][1:], arguments, strict=False):
            name = self._index.name(parameter.id).removeprefix("param.")
            copied = self._index.name(argument).startswith(_ARGUMENT)
            own: list[Path] = [(name,)] if name and "." not in name else []
            self._paths[parameter.id] = own + ([] if copied else self._paths.get(argument, []))

    def _extended_paths(self, item: Instruction) -> list[Path]:
        if not (paths := self._paths.get(item.operands[0])):
            return []
        type = self._pointee(self.context.type_of[item.operands[0]])
        steps: list[str | tuple[Value, bool]] = []
        outer = ""
        for (index,) in self.context.args(item, 1):
            if self._types.op(type) != "OpTypeStruct":
                op = self._types.op(type)
                steps.append((index, op == "OpTypeVector" and outer != "OpTypeMatrix"))
                outer, type = op, self._types.operands(type)[0]
            elif (member := self._member(type, int(index.constant))) is not None:
                steps.append(member)
                type = self._types.operands(type)[index.constant]
            else:
                return []
        return [(*path, *steps) for path in paths]

    def _member(self, struct: int, number: int) -> str | None:
        """A base class has no name."""
        name = self._index.name((struct, number))
        return None if name in self._doubts.bit_fields else name and f".{name}"

    def _leaves_of(self, type: int, is_row: bool = False) -> list[Leaf | None]:
        op, operands = self._types.op(type), self._types.operands(type)
        if op == "OpTypeStruct":
            parts = [(self._member(type, n), member) for n, member in enumerate(operands)]
        elif op in (*ARRAYS, "OpTypeMatrix", "OpTypeVector"):
            vector = op == "OpTypeVector" and not is_row
            parts = [(_step(n, vector), operands[0]) for n in range(self._types.count(type))]
        elif op in _OPAQUE:
            return [Leaf("", "r") if op != "OpTypePointer" or self._is_alias(type) else None]
        else:
            kinds = {"OpTypeBool": "b", "OpTypeFloat": "f"}
            kind = "ui"[operands[1]] if op == "OpTypeInt" else kinds.get(op)
            return [Leaf("", kind) if kind else None for _ in self._types.scalars(type)]
        return [
            None if step is None or not leaf else leaf._replace(path=step + leaf.path)
            for step, inner in parts
            for leaf in self._leaves(inner, op == "OpTypeMatrix")
        ]

    def _mark(self, pointer: int, values: Scalars) -> None:
        paths = self._paths.get(pointer)
        if not paths:
            return
        leaves = self._leaves(self._pointee(self.context.type_of[pointer]))
        known = [(leaf, v) for leaf, v in zip(leaves, values, strict=True) if leaf]
        indices = list(
            {step[0]: None for path in paths for step in path if isinstance(step, tuple)}
        )

        def naming(*held: Data) -> Iterator[Change]:
            numbers = dict(zip(indices, map(int, held), strict=False))
            for depth, path in enumerate(paths):
                steps = (s if isinstance(s, str) else _step(numbers[s[0]], s[1]) for s in path)
                name = "".join(steps)
                for (leaf, _), bits in zip(known, held[len(indices) :], strict=True):
                    if leaf.kind in "iu" and (enums := self._doubts.enumerators):
                        last = _NAME.findall(name + leaf.path)[-1]
                        leaf = leaf._replace(enumerators=enums.get(last, {}))
                    yield leaf.change(name, bits, "caller" if depth else "variable")

        self._marker.assign(
            self._place(), naming, *indices, *(value for _, value in known), indices=len(indices)
        )


class LibraryDecoder(Decoder, library.Decoder):
    def _is_copy(self, item: Instruction) -> bool:
        """And that of a payload."""
        if item.op == "OpLoad" and self._types.op(item.type) == "OpTypeStruct":
            storage = self._storage(self.context.type_of[item.operands[0]])
            return storage in ("Function", *library.OUTGOING)
        return super()._is_copy(item)


def _step(index: int, of_vector: bool) -> str:
    return f".{COMPONENTS[index]}" if of_vector and index < len(COMPONENTS) else f"[{index}]"
