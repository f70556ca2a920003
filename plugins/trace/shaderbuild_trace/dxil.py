"""Marks a DXIL program from its debug info, as DXC writes that under -Od.

Scalars live in registers: an assignment is a load of `dx.nothing` at its line, and then a
`dbg.value` for each variable that holds the value. A matrix's assignments have no such load, so
their lines are unknown, and its values are shown as held at the next line that runs.
Arrays stay in memory, split by member.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from shaderbuild_backend_dxil import types as llvm
from shaderbuild_backend_dxil.module import Module
from shaderbuild_gpusim.builder import Pointer
from shaderbuild_gpusim.dxil import decoder, listing
from shaderbuild_gpusim.ir import Block, Data, Instruction, Unsupported, Value
from shaderbuild_trace.dxil_types import Metadata, Part
from shaderbuild_trace.probes import Marker, Place
from shaderbuild_trace.source import Doubts
from shaderbuild_trace.values import Change, Leaf

_NOTE = re.compile(
    r"@llvm\.dbg\.(value|declare)\(metadata (.*?), (?:i64 0, )?metadata !(\d+), metadata !(\d+)\)"
    r".*?!dbg !(\d+)(?:, !dx\.dbg\.varlayout !(\d+))?"
)
_PIECE = re.compile(r"!DIExpression\((?:DW_OP_bit_piece, (\d+), \d+)?\)")
# Hoisted or made up by the compiler: their lines are not where the thread is.
_BOOKKEEPING = re.compile(r"phi |alloca |br label |call .*@dx\.op\.(create|annotate)Handle")


class _View(NamedTuple):
    """A variable's name for the elements of an array in memory."""

    name: str
    call: str | None  # the inlined call that it belongs to
    parts: Sequence[Part | None]
    is_local: bool = False


class Decoder(decoder.Decoder):
    def __init__(self, doubts: Doubts, module: Module) -> None:
        super().__init__(module)
        self._marker, self._metadata = Marker(self.builder), Metadata(module, doubts)
        self._doubts = doubts
        self._by_offset = cache(self._offsets)
        self._views: dict[str, list[_View]] = defaultdict(list)  # by `%local` or `@global`
        self._stores: dict[Value, list[_View]] = {}  # by handle
        self._statement: tuple[Block, Place] | None = None  # of the latest `dx.nothing`
        self._inputs: set[tuple[str, int | None]] = set()
        self._held: dict[tuple[str, str], tuple[Leaf, Value]] = {}
        for function in module.functions.values():
            for found in _NOTE.finditer(function.body):
                if found[1] == "declare":
                    self._declare(found)
        for id, text in module.raw_metadata.items():
            if text.startswith("!DIGlobalVariable") and (
                found_global := re.search(rf"variable: .*?@({llvm.NAME})", text)
            ):
                self._declare_global(self._metadata.node(id), llvm.unquote(found_global[1]))

    def _instruction(self, line: listing.Line) -> Any:
        if line.result is None and line.opcode in ("getelementptr", "bitcast", "addrspacecast"):
            return super()._instruction(line)  # a constant expression
        place, block = self._place(line.debug), self.builder.block
        if not _BOOKKEEPING.match(f"{line.opcode} {line.text}"):
            self._marker.reach(place)
            self._mark_held(place)
            self._held.clear()
        if line.opcode == "br":
            self._held.clear()
        if "@dx.nothing" in line.text:
            self._statement = block, place
        before = len(block.instructions)
        self._locals[line.result or ""] = result = super()._instruction(line)
        if line.opcode == "alloca":
            self._stores[result.handle] = self._views[f"%{line.result}"]
        for each in block.instructions[before:]:
            if each.op in ("store", "atomic") and each.args[0] in self._stores:
                self._mark_store(each, line, place)
        for found in filter(None, map(_NOTE.search, line.notes)):
            if found[1] == "value":
                self._mark_value(found, line, place)
        return result

    def _global(self, name: str) -> Pointer:
        pointer = super()._global(name)
        self._stores[pointer.handle] = self._views[f"@{name}"]
        return pointer

    def _place(self, location: str | None) -> Place:
        node = self._metadata.node
        file = node(node(node(location).get("scope")).get("file")).get("filename", "")
        return Place(file, int(node(location).get("line", 0)))

    def _calls(self, location: str | None) -> list[str | None]:
        """The inlined calls that are under way at a location. None is the entry point."""
        call = self._metadata.node(location).get("inlinedAt")
        return [call, *self._calls(call)] if call else [None]

    def _offsets(self, variable: str) -> dict[int, Part]:
        node = self._metadata.node(variable)
        parts = self._metadata.parts(node.get("type"), _name(node))
        return {part.offset: part for part in parts}

    def _start(self, expression: str) -> int | None:
        found = _PIECE.fullmatch(self._module.raw_metadata[expression])
        return found and int(found[1] or 0)

    def _declare(self, note: re.Match[str]) -> None:
        _, operand, variable, expression, location, layout = note.groups()
        pointer, name = llvm.read_type(operand)[0], operand.rpartition(" ")[2]
        if (start := self._start(expression)) is None or name == "undef":
            return
        parts, count = self._by_offset(variable), self._count(pointer.element)
        if layout:
            # The first element's offset, then a stride and a count for each dimension.
            start, *rest = map(int, self._metadata.items(layout))
            axes = (range(0, s * n, s or 1) for s, n in zip(rest[::2], rest[1::2], strict=True))
            offsets = [start + sum(cell) for cell in itertools.product(*axes)]
        else:
            offsets = [offset for offset in parts if offset >= start][:count]
        if len(offsets) == count and len({parts[n].size for n in offsets if n in parts}) == 1:
            node = self._metadata.node(variable)
            view = _View(
                _name(node), self._calls(location)[0], [*map(parts.get, offsets)], _is_local(node)
            )
            self._views[name[0] + llvm.unquote(name[1:])].append(view)

    def _declare_global(self, node: Mapping[str, str], symbol: str) -> None:
        """A piece such as `g.1.0` holds every element's member 1, component 0."""
        name, *numbers = node["name"].split(".")
        if symbol not in self._module.globals or not all(map(str.isdigit, numbers)):
            return
        route = tuple(map(int, numbers))
        type = self._metadata.node(node["type"]).get("baseType") if route else node["type"]
        whole = self._metadata.parts(type, name)
        if any(part.route[-1:] == (-1,) for part in whole):
            return
        parts = [part for part in whole if part.route[: len(route)] == route]
        stored = self._module.globals[symbol].type
        # A payload stays a struct, in which a matrix has another form.
        plain = stored.kind != "struct" or not any(part.in_matrix for part in parts)
        if plain and len(parts) == self._count(stored) and len({p.size for p in parts}) == 1:
            self._views[f"@{symbol}"].append(_View(name, None, parts))

    def _count(self, type: llvm.Type) -> int:
        """Of its scalars."""
        if type.kind == "struct":
            return sum(map(self._count, self._module.fields(type)))
        return type.count * self._count(type.element) if type.kind in ("array", "vector") else 1

    def _mark_store(self, store: Instruction, line: listing.Line, place: Place) -> None:
        handle, offset, value = store.args[:3]
        calls, displacement = self._calls(line.debug), store.detail.displacement
        views = [view for view in self._stores[handle] if view.call in calls]
        views.sort(key=lambda view: calls.index(view.call))
        if store.op == "atomic":
            pointer = Pointer(handle, store.detail.space, offset, displacement)
            value = self.builder.load(pointer, value.type)

        def naming(at: Data, bits: Data) -> Iterator[Change]:
            element = (int(at) + displacement) // value.type.itemsize
            for view in views:
                part = view.parts[element] if 0 <= element < len(view.parts) else None
                if leaf := _fitting(part, value):
                    yield leaf.change(
                        view.name,
                        bits,
                        "caller" if view.is_local and view.call != calls[0] else "variable",
                    )

        self._marker.assign(place, naming, offset, value, indices=1)

    def _mark_value(self, note: re.Match[str], line: listing.Line, place: Place) -> None:
        _, operand, variable, expression, location, _ = note.groups()
        node, start = self._metadata.node(variable), self._start(expression)
        assigns = self._statement == (self.builder.block, place)
        if "arg" in node and self._calls(location) == [None] and self._is_input(line):
            if (variable, start) in self._inputs:
                return  # DXC repeats the earlier components with each one that it loads
            self._inputs.add((variable, start))
            assigns, place = True, self._place(location)
        elif not self._is_visible(node, location, line) or line.opcode == "phi":
            return
        elif assigns and "arg" in node and _is_local(node):
            assigns = self._assigns_parameter(node, location, line, place)
        if start is None:
            return
        outer = _is_local(node) and self._calls(location)[0] in self._calls(line.debug)[1:]
        kind = "caller" if outer else "variable"
        for n, value in enumerate(self._scalars(operand)):
            part = self._by_offset(variable).get(start + n * 8 * value.type.itemsize)
            if part and (leaf := _fitting(part, value)):
                if assigns and not part.in_matrix:
                    self._marker.assign(place, partial(_named, _name(node), leaf, kind), value)
                elif not outer:
                    self._held[_name(node), leaf.path] = leaf, value

    def _assigns_parameter(
        self, variable: Mapping[str, str], location: str, line: listing.Line, place: Place
    ) -> bool:
        """A change to a parameter that is passed by value has no `dx.nothing` of its own."""
        name, calls = _name(variable), self._calls(line.debug)
        if (call := self._calls(location)[0]) not in calls:
            return not self._doubts.may_assign(*self._place(location), name)
        return name == "this" or call != calls[0] or self._doubts.mentions(*place, name)

    def _mark_held(self, place: Place) -> None:
        for (name, _), (leaf, value) in sorted(self._held.items(), key=lambda each: each[0]):
            self._marker.assign(place, partial(_named, name, leaf, "held"), value)

    def _is_visible(self, variable: Mapping[str, str], location: str, line: listing.Line) -> bool:
        """Where DXC removes a copy, it gives the value both names, for as long as either lives."""
        node, call = self._metadata.node, self._calls(location)[0]
        here = line.debug
        while here and node(here).get("inlinedAt") != call:
            here = node(here).get("inlinedAt")
        if here:
            return not _is_local(variable) or self._place(here).line >= int(variable.get("line", 0))
        keys = ("line", "column", "inlinedAt")
        return "arg" in variable and all(node(call).get(k) == node(line.debug).get(k) for k in keys)

    def _scalars(self, operand: str) -> list[Value]:
        """Nothing for a value that is gone, or that is no number."""
        texts = [operand]
        if vector := re.fullmatch(r"<(\d) x (\w+)> (?:<(.*)>|zeroinitializer)", operand):
            zeros = [f"{vector[2]} zeroinitializer"] * int(vector[1])
            texts = llvm.split_list(vector[3]) if vector[3] else zeros
        try:
            values = [self._operand(text) for text in texts]
        except (KeyError, Unsupported):
            return []
        return values if all(isinstance(each, Value) for each in values) else []

    def _is_input(self, line: listing.Line) -> bool:
        """Whether no statement has run yet: the entry point's parameters are named then."""
        first = next(iter(next(iter(self._bodies.values())).values()))
        return line.ordinal <= first[-1].ordinal and not any(
            "@dx.nothing" in each.text for each in first[: line.ordinal]
        )


def _named(variable: str, leaf: Leaf, kind: str, bits: Data) -> list[Change]:
    return [leaf.change(variable, bits, kind)]


def _name(variable: Mapping[str, str]) -> str:
    return variable.get("name", "").removeprefix("global.")


def _is_local(variable: Mapping[str, str]) -> bool:
    return not variable.get("name", "").startswith("global.")


def _fitting(part: Part | None, value: Value) -> Leaf | None:
    if not part or not part.leaf:
        return None
    if part.leaf.kind == "b":
        return part.leaf if value.type.kind != "f" else None
    same = (part.leaf.kind == "f") == (value.type.kind == "f")
    return part.leaf if same and part.size == 8 * value.type.itemsize else None
