"""What a DXIL library has that other shaders lack: rays, vectors, and resources as globals."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from shaderbuild_backend_dxil import types as llvm
from shaderbuild_backend_dxil.module import Module
from shaderbuild_gpusim import flow
from shaderbuild_gpusim.builder import ZERO, Pointer
from shaderbuild_gpusim.dxil import decoder as plain
from shaderbuild_gpusim.dxil import listing
from shaderbuild_gpusim.dxil.operands import scalar
from shaderbuild_gpusim.dxil.resources import Handle
from shaderbuild_gpusim.ir import BOOL, U32, Program, Type, Unsupported, Value
from shaderbuild_gpusim.rays import intrinsics
from shaderbuild_gpusim.rays.pipeline import Entry
from shaderbuild_gpusim.rays.query import dxil_component
from shaderbuild_reflect.model import EntryPoint

_INPUTS = {
    **dict(enumerate("instance_id instance_index hit_kind flags index size".split(), 141)),
    **dict(enumerate("world_origin world_direction object_origin object_direction".split(), 147)),
    **dict(enumerate("object_to_world world_to_object t_min t_current".split(), 151)),
    161: "primitive_index",
    213: "geometry_index",
}
_NON_UNIFORM = re.compile(rf"%({llvm.NAME}) = getelementptr .*!dx\.nonuniform")


class _Descriptors(NamedTuple):
    """A resource's global, or a place in it."""

    table: int
    record: Any
    element: Value = ZERO
    non_uniform: bool = False


def decode(module: Module, point: EntryPoint, kind: Callable[..., "Decoder"]) -> Entry:
    decoder, name = kind(module), point.name
    builder = decoder.builder
    functions = (entry[0].name for entry in module.metadata("dx.entryPoints") if entry[0])
    function = next(each for each in functions if each == name or f"?{name}@" in each)
    names = ("the payload", "the attributes")
    variables = [
        intrinsics.parameter(builder, label, decoder.size_of(text))
        for label, text in zip(names, listing.parameters(module, function), strict=False)
    ]
    with builder.decoding():
        pointers = [Pointer(each.handle, "private") for each in variables]
        decoder.inline(function, pointers, llvm.Type("void"))
    flow.join_loops(builder.entry)
    payload, attributes, *_ = (*variables, None, None)
    return Entry(
        point.stage, Program(flow.finish(builder.entry), builder.variables), payload, attributes
    )


class Decoder(plain.Decoder):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        builder, tables = self.builder, module.metadata("dx.resources")
        self._records = {
            record[1].name: (table, record)
            for table, records in enumerate(tables[0] if tables else ())
            for record in records or ()
        }
        self._non_uniform: set[str] = set()
        self._last_operand = ""  # of the call that is being decoded
        self.operations |= {
            **{opcode: partial(self._input, name) for opcode, name in _INPUTS.items()},
            155: lambda _: intrinsics.end_any_hit(builder, ignore=True),
            156: lambda _: intrinsics.end_any_hit(builder, ignore=False),
            157: lambda _, scene, *args: self._call_shader("trace", scene.value, *args),
            158: lambda _, t, kind, attributes: intrinsics.report_hit(
                builder, attributes, self.size_of(self._last_operand), t, kind
            ),
            159: lambda _, *args: self._call_shader("call", *args),
            160: self._handle,
        }

    def size_of(self, pointer: str) -> int:
        """Of what a typed operand points to."""
        return self._layout.size(llvm.read_type(pointer)[0].element)

    def inline(self, name: str, arguments: Sequence[Any], result: llvm.Type) -> Value | None:
        outer = self._non_uniform
        self._non_uniform = set(_NON_UNIFORM.findall(self._module.functions[name].body))
        found = super().inline(name, arguments, result)
        self._non_uniform = outer
        return found

    def _instruction(self, line: listing.Line) -> Any:
        parts = llvm.split_list(line.text.removeprefix("inbounds "))
        match line.opcode:
            case "call":
                self._last_operand = llvm.split_list(line.text[:-1].partition("(")[2] or "_")[-1]
            case "getelementptr" if isinstance(base := self._operand(parts[1]), _Descriptors):
                return self._descriptor(base, parts, line.result in self._non_uniform)
            case "bitcast" if isinstance(
                base := self._operand(line.text.rpartition(" to ")[0]), _Descriptors
            ):
                return base
            case "load" if isinstance(base := self._operand(parts[1]), _Descriptors):
                return base
            case "load" if (type := llvm.parse_type(parts[0])).kind == "vector":
                pointer, step = self._operand(parts[1]), self._layout.size(type.element)
                places = (pointer.plus(n * step) for n in range(type.count))
                return [self.builder.load(place, scalar(type.element)) for place in places]
            case "store" if line.text.startswith("<"):
                values, pointer = map(self._operand, parts)
                for n, value in enumerate(values):
                    step = 4 if value.type == BOOL else value.type.itemsize
                    self.builder.store(pointer.plus(n * step), value)
                return None
            case "extractelement" | "insertelement":
                vector, *value, index = map(self._operand, parts)
                if index.constant is None:
                    raise Unsupported("a DXIL vector at an index that varies")
                at = int(index.constant)
                return [*vector[:at], *value, *vector[at + 1 :]] if value else vector[at]
            case "shufflevector":
                first, second, picks = map(self._operand, parts)
                return [[*first, *second][pick.constant] for pick in picks]
        if line.opcode not in ("bitcast", "phi") and re.match(
            r"(?:[a-z]+ )*<\d+ x \w+> ", line.text
        ):
            raise Unsupported(f"the DXIL instruction `{line.opcode}` on vectors")
        return super()._instruction(line)

    def _constant(self, type: llvm.Type, text: str) -> Any:
        if type.kind == "vector":
            if text.startswith("<"):
                return self._operands(text[1:-1])
            return [self._constant(type.element, text)] * type.count
        if text.startswith("@") and (name := llvm.unquote(text[1:])) in self._records:
            table, record = self._records[name]
            return _Descriptors(table, record)
        return super()._constant(type, text)

    def _descriptor(self, base: _Descriptors, parts: list[str], varies: bool) -> _Descriptors:
        lengths = [int(each) for each in re.findall(r"\[(\d+) x ", parts[0].partition("%")[0])]
        element = base.element
        for depth, index in enumerate(map(self._operand, parts[2:])):
            index = self.builder.cast("convert", index, U32)
            element = self.builder.mad(index, math.prod(lengths[depth:]), element)
        return base._replace(element=element, non_uniform=base.non_uniform or varies)

    def _handle(self, _: Sequence[Type], chosen: _Descriptors | Handle) -> Handle:
        if isinstance(chosen, Handle):
            return chosen
        if not isinstance(chosen, _Descriptors):
            raise Unsupported("a choice between a library's resources")
        return self._resources.declared(*chosen)

    def _input(self, name: str, types: Sequence[Type], *axes: Value) -> Value:
        return self.builder.op("input", type=types[0], detail=(name, dxil_component(axes)))

    def _call_shader(self, method: str, *args: Any) -> None:
        size = self.size_of(self._last_operand)
        intrinsics.call_shader(self.builder, method, args[-1], size, *args[:-1])
