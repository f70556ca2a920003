"""LLVM's operands, memory and control flow. `intrinsics`, `resources` and `stages` have `dx.op`."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from shaderbuild_backend_dxil import types as llvm
from shaderbuild_backend_dxil.module import GROUPSHARED, Module
from shaderbuild_gpusim import flow
from shaderbuild_gpusim.builder import Builder, Pointer
from shaderbuild_gpusim.calls import Call
from shaderbuild_gpusim.dxil import arithmetic, intrinsics, listing
from shaderbuild_gpusim.dxil.operands import Layout, literal, scalar, typed
from shaderbuild_gpusim.dxil.resources import Resources
from shaderbuild_gpusim.dxil.stages import Stage
from shaderbuild_gpusim.ir import OFFSET, U32, Program, Space, Unsupported, Value, constant
from shaderbuild_reflect.model import EntryPoint

_ATOMICS = {"xchg": "exchange", "min": "smin", "max": "smax", "umin": "min", "umax": "max"}
_FLAGS = re.compile(r"(?:(?:fast|fastcc|nuw|nsw|exact|nnan|ninf|nsz|arcp|inbounds|volatile) )*")
_ORDERINGS = re.compile(r"(?: (?:seq_cst|monotonic|acquire|release|acq_rel))+$")
_TARGET = re.compile(rf"(?:(\S+), )?label %({llvm.NAME})")
_CALL = re.compile(rf"(.*?) @({llvm.NAME})\((.*)\)$")

_Choice = Value | Pointer | list[Value]
"""What a phi or a select may choose between."""


def decode(module: Module, entry: EntryPoint, kind: Callable[[Module], "Decoder"]) -> Program:
    decoder = kind(module)
    builder = decoder.builder
    stage = Stage(builder, module, entry)
    decoder.operations |= stage.operations
    with builder.decoding():
        decoder.inline(module.metadata("dx.entryPoints")[0][0].name, [], llvm.Type("void"))
        stage.after_entry(lambda name: decoder.inline(name, [], llvm.Type("void")))
    flow.join_loops(builder.entry)
    blocks = flow.finish(builder.entry)
    # Shader model 6.6 gave compute shaders the quads of pixel shaders.
    square = builder.uses_quads and module.metadata("dx.shaderModel")[0][1:] >= (6, 6)
    return Program(blocks, builder.variables, square_quads=square, ports=stage.ports)


def _source_name(name: str) -> str:
    """`g` from `\\01?g@@3PAIA.1dim`, or from `g.0`."""
    found = re.match(r"\W*([A-Za-z_]\w*)", name)
    return found[1] if found else ""


class Decoder:
    def __init__(self, module: Module) -> None:
        self.builder = Builder()
        self._module = module
        self._layout = Layout(module)
        self._bodies = listing.read(module)
        self._resources = Resources(self.builder, module)
        self.operations = self._resources.operations | {
            opcode: partial(each, self.builder) for opcode, each in intrinsics.OPERATIONS.items()
        }
        self._constants: dict[str, Any] = {}
        self._globals: dict[str, Pointer] = {}
        # A local is a Value, a Pointer, or a sequence for a struct or a library's vector.
        self._locals: dict[str, Any] = {}
        self._call: Call

    def inline(self, name: str, arguments: Sequence[Any], result: llvm.Type) -> Value | None:
        body, parameters = self._bodies[name], listing.parameters(self._module, name)
        names = [re.search(rf" %({llvm.NAME})$", each) for each in parameters]
        outer = self._locals, getattr(self, "_call", None)
        self._locals = {
            found[1] if found else str(number): argument
            for number, (found, argument) in enumerate(zip(names, arguments, strict=False))
        }
        first = next(iter(body))
        self._call = call = Call(self.builder, first, [scalar(result)] if result.bits else [])
        # In this order each value is defined before it is used, phis apart.
        for label in flow.reverse_postorder(
            first, lambda label: [target for _, target in _TARGET.findall(body[label][-1].text)]
        ):
            call.enter(label)
            for line in body[label]:
                self.builder.ordinal = line.ordinal
                self._locals[line.result or ""] = self._instruction(line)
        results = call.finish()
        self._locals, self._call = outer[0], outer[1] or call
        return results[0] if results else None

    def _instruction(self, line: listing.Line) -> Any:
        builder, opcode = self.builder, line.opcode
        text = _FLAGS.sub("", line.text, count=1)
        if opcode in arithmetic.BINARY:
            return builder.op(arithmetic.BINARY[opcode], *self._pair(text))
        if opcode in arithmetic.CASTS:
            source, _, target = text.rpartition(" to ")
            if isinstance(value := self._operand(source), Pointer):
                return value
            return arithmetic.cast(builder, opcode, value, scalar(llvm.parse_type(target)))
        match opcode:
            case "call":
                return self._invoke(text)
            case "extractvalue":
                whole, index = llvm.split_list(text)
                return self._operand(whole)[int(index)]
            case "icmp":
                test, text = text.split(" ", 1)
                return arithmetic.compare_integers(builder, test, *self._pair(text))
            case "fcmp":
                test, text = text.split(" ", 1)
                return arithmetic.compare_floats(builder, test, *self._pair(text))
            case "select":
                return self._select(*self._operands(text))
            case "phi":
                return self._phi(text)
            case "alloca":
                size = self._layout.size(llvm.parse_type(text))
                return builder.variable("", "private", size)
            case "getelementptr":
                return self._element(text)
            case "load":
                type, pointer = llvm.split_list(text)
                return builder.load(self._operand(pointer), scalar(llvm.parse_type(type)))
            case "store":
                value, pointer = self._operands(text)
                if not isinstance(value, Value):
                    raise Unsupported("a RayQuery or another object in an array")
                return builder.store(pointer, value)
            case "atomicrmw":
                combine, text = _ORDERINGS.sub("", text).split(" ", 1)
                return builder.atomic(_ATOMICS.get(combine, combine), *self._operands(text))
            case "cmpxchg":
                place, expected, value = self._operands(_ORDERINGS.sub("", text))
                found = builder.atomic("compare_exchange", place, value, expected)
                return found, builder.op("eq", found, expected)
            case "br" | "switch":
                return self._branch(opcode, text)
            case "ret":
                return self._call.leave([] if text == "void" else [self._operand(text)])
            case "unreachable":
                return None
        raise Unsupported(f"the DXIL instruction `{opcode}`")

    def _operand(self, text: str) -> Any:
        name = text.rpartition(" %")[2]
        if name in self._locals:
            return self._locals[name]
        if text not in self._constants:
            type, rest = typed(text)
            if rest.startswith("%"):
                return self._locals[rest[1:]]
            self._constants[text] = self._constant(type, rest)
        return self._constants[text]

    def _operands(self, text: str) -> list[Any]:
        return [self._operand(each) for each in llvm.split_list(text)]

    def _pair(self, text: str) -> tuple[Value, Value]:
        first, second = llvm.split_list(text)
        return self._operand(first), self._operand(f"{first.partition(' ')[0]} {second}")

    def _constant(self, type: llvm.Type, text: str) -> Any:
        if text.startswith("@"):
            return self._global(llvm.unquote(text[1:]))
        if type.kind == "struct":
            if text.startswith("{"):
                return self._operands(text[1:-1])
            if type.name == "dx.types.Handle":
                return constant(U32, 0)
            return [self._constant(field, text) for field in self._module.fields(type)]
        if found := re.fullmatch(r"(\w+) (?:inbounds )?\((.*)\)", text):
            return self._instruction(listing.Line(None, found[1], found[2], None, 0))
        return literal(scalar(type), text)

    def _global(self, name: str) -> Pointer:
        if name not in self._globals:
            found = self._module.globals[name]
            space: Space = "group" if found.space == GROUPSHARED else "private"
            initial = self._layout.initial(found.type, found.initializer)
            self._globals[name] = self.builder.variable(
                _source_name(name),
                "constant" if found.constant else space,
                self._layout.size(found.type),
                initial,
            )
        return self._globals[name]

    def _element(self, text: str) -> Pointer:
        pointee, base, *indices = llvm.split_list(text)
        pointer: Pointer = self._operand(base)
        type = llvm.Type("array", inner=(llvm.parse_type(pointee),))
        for index in map(self._operand, indices):
            if type.kind == "struct":
                pointer = pointer.plus(self._layout.offsets(type)[index.constant])
                type = self._module.fields(type)[index.constant]
                continue
            type = type.element
            if index.constant is not None:
                index = self.builder.cast("sconvert", index, OFFSET)
            pointer = self.builder.index(pointer, index, self._layout.size(type))
        return pointer

    def _flat(self, item: _Choice) -> list[Value]:
        if not isinstance(item, Pointer):
            return item if isinstance(item, list) else [item]
        moved = self.builder.op("add", item.offset, constant(OFFSET, item.displacement))
        return [item.handle, moved]

    def _phi(self, text: str) -> _Choice:
        type, end = llvm.read_type(text)
        made: _Choice
        if type.kind == "pointer":
            values = [Value(U32), Value(OFFSET)]
            made = Pointer(
                values[0], "group" if type.space == GROUPSHARED else "private", values[1]
            )
        elif type.kind == "vector":
            made = values = [Value(scalar(type.element)) for _ in range(type.count)]
        else:
            values = [made := Value(scalar(type))]
        for pair in llvm.split_list(text[end:]):
            operand, label = llvm.split_list(pair[1:-1])
            self._call.phi(values, label[1:], partial(self._incoming, f"{text[:end]} {operand}"))
        return made

    def _select(self, condition: Value, a: _Choice, b: _Choice) -> _Choice:
        pairs = zip(self._flat(a), self._flat(b), strict=True)
        values = [self.builder.op("select", condition, *pair) for pair in pairs]
        if isinstance(a, Pointer):
            return Pointer(values[0], a.space, values[1])
        return values if isinstance(a, list) else values[0]

    def _incoming(self, text: str) -> list[Value]:
        return self._flat(self._operand(text))

    def _branch(self, opcode: str, text: str) -> None:
        targets = _TARGET.findall(text)
        if text.startswith("label"):
            return self._call.branch(None, [], targets[0][1])
        selector = self._operand(llvm.split_list(text)[0])
        if opcode == "br":
            return self._call.branch(selector, [(1, targets[0][1])], targets[1][1])
        cases = [(int(literal(selector.type, case).constant), to) for case, to in targets[1:]]
        return self._call.branch(selector, cases, targets[0][1])

    def _invoke(self, text: str) -> Any:
        found = _CALL.match(text)
        if not found:
            raise Unsupported("an indirect DXIL call")
        name, result = llvm.unquote(found[2]), llvm.parse_type(found[1])
        if name.startswith("llvm.lifetime."):
            return None
        if name in self._bodies:
            return self.inline(name, self._operands(found[3]), result)
        if name.startswith(("dx.op.rayQuery_", "dx.op.allocateRayQuery")):
            from shaderbuild_gpusim.rays import query

            return query.from_dxil(self.builder, *self._operands(found[3]))
        number = re.match(r"i32 (\d+)", found[3]) if name.startswith("dx.op.") else None
        opcode = int(number[1]) if number else -1
        if not (translate := self.operations.get(opcode)):
            raise Unsupported(f"the DXIL operation `{name}`" + f" ({opcode})" * bool(number))
        fields = self._module.fields(result) if result.kind == "struct" else [result]
        types = [scalar(field) for field in fields if field.bits]
        return translate(types, *self._operands(found[3])[1:])
