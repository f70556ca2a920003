"""Marks the assignments to a DXIL program's registers, from its calls to `dbg.value`.

An assignment is a load of `dx.nothing` at its line, and then a `dbg.value` for each variable that
holds the value. A matrix's assignments have no such load, so their lines are unknown, and its
values are shown as held at the next line that runs.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from shaderbuild_backend_dxil import types as llvm
from shaderbuild_gpusim.dxil import listing
from shaderbuild_gpusim.ir import Block, Data, Unsupported, Value
from shaderbuild_trace.dxil_types import Metadata, Note, is_local, name_of
from shaderbuild_trace.probes import Marker, Place
from shaderbuild_trace.source import Doubts
from shaderbuild_trace.values import COMPONENT, Change, Leaf


class Registers:
    def __init__(
        self, marker: Marker, metadata: Metadata, doubts: Doubts, operand: Callable[[str], Any]
    ) -> None:
        self._marker, self._metadata = marker, metadata
        self._doubts, self._operand = doubts, operand
        self._is_misplaced = cache(self._has_lone_component)
        self._statement: tuple[Block, Place] | None = None  # of the latest `dx.nothing`
        self._inputs: dict[tuple[str, int | None], str] = {}  # operands, by variable and piece
        self._held: dict[tuple[str, str], tuple[Leaf, Value]] = {}
        self.outermost: list[listing.Line] = []  # the first block of the function under way

    def lead(self, line: listing.Line, place: Place) -> None:
        """A change to a by-value parameter may be the first thing in its block."""
        for note in self._metadata.notes("\n".join(line.leading)):
            node = self._metadata.node(note.variable)
            if note.kind == "value" and "arg" in node and is_local(node):
                self._mark_value(note, line, place)

    def before(self, line: listing.Line, place: Place) -> None:
        if line.opcode == "br":
            self._held.clear()
        if "@dx.nothing" in line.text:
            self._statement = self._marker.builder.block, place

    def after(self, line: listing.Line, place: Place) -> None:
        for note in self._metadata.notes("\n".join(line.notes)):
            if note.kind == "value" and note.operand.startswith("%dx.types.ResRet"):
                self._mark_texel(note, line, place)
            elif note.kind == "value":
                self._mark_value(note, line, place)

    def mark_held(self, place: Place) -> None:
        for (name, _), (leaf, value) in sorted(self._held.items(), key=lambda each: each[0]):
            self._marker.assign(place, partial(_named, name, leaf, "held"), value)
        self._held.clear()

    def _mark_value(self, note: Note, line: listing.Line, place: Place) -> None:
        _, operand, variable, start, location = note
        node = self._metadata.node(variable)
        assigns = self._statement == (self._marker.builder.block, place)
        is_input = (
            "arg" in node and self._metadata.calls(location) == [None] and self._is_input(line)
        )
        if is_input and self._inputs.get((variable, start)) == operand:
            return  # DXC repeats the earlier components with each one that it loads
        if is_input and not assigns:
            if self._inputs.setdefault((variable, start), operand) != operand:
                first = self._metadata.by_offset(variable).get(start or 0)
                if not (first and first.in_matrix):  # which changes without a `dx.nothing`
                    return
            assigns, place = True, self._metadata.place(location)
        elif not self._is_visible(node, location, line) or line.opcode == "phi":
            return
        elif assigns and "arg" in node and is_local(node):
            assigns = self._assigns_parameter(node, location, line, place)
        if start is None or self._is_misplaced(variable):
            return
        outer = (
            is_local(node)
            and self._metadata.calls(location)[0] in self._metadata.calls(line.debug)[1:]
        )
        kind = "caller" if outer else "variable"
        for n, value in enumerate(self._scalars(operand)):
            part = self._metadata.by_offset(variable).get(start + n * 8 * value.type.itemsize)
            if part and (leaf := part.fitting(value)):
                if assigns and not part.in_matrix:
                    self._marker.assign(place, partial(_named, name_of(node), leaf, kind), value)
                elif not outer:
                    self._held[name_of(node), leaf.path] = leaf, value

    def _mark_texel(self, note: Note, line: listing.Line, place: Place) -> None:
        """A fetch's result is named at the fetch, also for variables that take it later."""
        _, operand, variable, start, location = note
        node, parts = self._metadata.node(variable), self._metadata.by_offset(variable)
        first = None if start is None else parts.get(start)
        is_own = not is_local(node) or self._metadata.calls(location) == self._metadata.calls(
            line.debug
        )
        if not first or not first.leaf or first.in_matrix or not is_own:
            return
        path = COMPONENT.sub("", first.leaf.path)
        if not self._doubts.assigns(*place, name_of(node) + path):
            return
        vector = [p for p in parts.values() if p.leaf and COMPONENT.sub("", p.leaf.path) == path]
        for part, value in zip(vector, self._operand(operand), strict=False):
            if vector[0] is first and (leaf := part.fitting(value)):
                self._marker.assign(place, partial(_named, name_of(node), leaf, "variable"), value)

    def _assigns_parameter(
        self, variable: Mapping[str, str], location: str, line: listing.Line, place: Place
    ) -> bool:
        """A change to a parameter that is passed by value has no `dx.nothing` of its own."""
        name, calls = name_of(variable), self._metadata.calls(line.debug)
        if (call := self._metadata.calls(location)[0]) not in calls:
            return not self._doubts.may_assign(*self._metadata.place(location), name)
        if name == "this" or call != calls[0]:
            return True
        is_output = self._doubts.is_output(*self._metadata.place(location), name)
        return is_output and self._doubts.assigns(*place, name)

    def _is_visible(self, variable: Mapping[str, str], location: str, line: listing.Line) -> bool:
        """Where DXC removes a copy, it gives the value both names, for as long as either lives."""
        node, call = self._metadata.node, self._metadata.calls(location)[0]
        here = line.debug
        while here and node(here).get("inlinedAt") != call:
            here = node(here).get("inlinedAt")
        if here:
            return not is_local(variable) or self._metadata.place(here).line >= int(
                variable.get("line", 0)
            )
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
        if len(values) == 1 and isinstance(values[0], list) and operand.startswith("<"):
            values = values[0]  # a library keeps its vectors
        return values if all(isinstance(each, Value) for each in values) else []

    def _is_input(self, line: listing.Line) -> bool:
        """Whether no statement has run yet: the entry point's parameters are named then."""
        first = self.outermost
        return first[0].ordinal <= line.ordinal <= first[-1].ordinal and not any(
            "@dx.nothing" in each.text for each in first[: line.ordinal - first[0].ordinal]
        )

    def _has_lone_component(self, variable: str) -> bool:
        """DXC gives wrong offsets to the registers of a `float1` in an array of structs."""
        parts = self._metadata.by_offset(variable).values()
        paths = {part.leaf.path for part in parts if part.leaf}
        return any("[" in p and p.endswith(".x") and f"{p[:-1]}y" not in paths for p in paths)


def _named(variable: str, leaf: Leaf, kind: str, bits: Data) -> list[Change]:
    return [leaf.change(variable, bits, kind)]
