"""Which of a variable's scalars lie in a DXIL array or struct. DXC splits variables by member."""

import functools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from shaderbuild_backend_dxil import types as llvm
from shaderbuild_backend_dxil.module import Module
from shaderbuild_gpusim.dxil.operands import Layout
from shaderbuild_trace.dxil_types import Metadata, Part
from shaderbuild_trace.values import COMPONENT

Placed = dict[int, Part]
"""By their offsets in memory, in bytes. It is empty where the pairing is not certain."""

_ELEMENT = re.compile(r"(?:(\w+)|\x01\?(\w+)@[^.]*)((?:\.\d+)+)")  # a plain name, or a mangled one
_SYMBOL = re.compile(rf"variable: .*?@({llvm.NAME})")
_INDEX = re.compile(r"\[(\d+)\]")


class Memories:
    def __init__(self, module: Module, layout: Layout, metadata: Metadata) -> None:
        self._module, self._layout, self._metadata = module, layout, metadata
        self._elements = functools.cache(self._elements_of)
        kinds = ("!DIGlobalVariable", "!DILocalVariable")
        nodes = [metadata.node(id) for id, t in module.raw_metadata.items() if t.startswith(kinds)]
        counts = Counter(node.get("name") for node in nodes)
        self._statics = {
            node["name"]: node["type"]
            for node in nodes
            if node.get("isLocal") == "true" and counts[node["name"]] == 1
        }

    def local(self, parts: Mapping[int, Part], start: int, type: llvm.Type) -> Placed:
        """It holds a whole struct, or one member of every element, in order.

        Only its start is certain: in arrays, DXC's sizes and `dx.dbg.varlayout` are often wrong.
        """
        if start not in parts:
            return {}
        first, count, element = parts[start], len(self._cells(type)), type
        while element.kind == "array":
            element = element.element
        if element.kind == "struct":
            return self._paired(type, [part for at, part in parts.items() if at >= start][:count])
        alike = [part for part in parts.values() if part.route == first.route]
        # A matrix stays whole, and so does a vector that is indexed.
        in_vector = first.leaf and COMPONENT.search(first.leaf.path)
        if len(alike) < count and (first.in_matrix or in_vector):
            alike = [part for part in parts.values() if part.route[:-1] == first.route[:-1]]
        return self._paired(type, alike)

    def globals(self) -> Iterator[tuple[str, str, Placed]]:
        """With their symbols and names. `g.1.0` holds every element's member 1, component 0."""
        for id, text in self._module.raw_metadata.items():
            found = text.startswith("!DIGlobalVariable") and _SYMBOL.search(text)
            if not found or (symbol := llvm.unquote(found[1])) not in self._module.globals:
                continue
            node = self._metadata.node(id)
            name, *numbers = node["name"].split(".")
            if all(map(str.isdigit, numbers)):
                route = tuple(map(int, numbers))
                type = self._metadata.node(node["type"]).get("baseType") if route else node["type"]
                parts = [p for p in self._routed(type, name) if p.route[: len(route)] == route]
                yield symbol, name, self._paired(self._module.globals[symbol].type, parts)

    def element(self, local: str, type: llvm.Type) -> tuple[str, Placed]:
        """A static array that only constants index becomes a local for each scalar."""
        found = _ELEMENT.fullmatch(llvm.unquote(local))
        if not found or (name := found[1] or found[2]) not in self._statics:
            return "", {}
        part = self._elements(name).get(found[3])
        return name, {0: part} if part and part.size == type.bits else {}

    def _elements_of(self, name: str) -> dict[str, Part]:
        """By their fields, then their indices: `.2.0` is g[0].c."""
        return {
            "".join(f".{n}" for n in (*part.route, *indices)): part
            for part in self._routed(self._statics[name], name)
            if part.leaf and not part.in_matrix and (indices := _INDEX.findall(part.leaf.path))
        }

    def _routed(self, type: str | None, name: str) -> list[Part]:
        """Nothing if a bit field throws off the count of the fields."""
        parts = self._metadata.parts(type, name)
        return [] if any(part.route[-1:] == (-1,) for part in parts) else parts

    def _paired(self, type: llvm.Type, parts: Sequence[Part]) -> Placed:
        if len(parts) != len(cells := self._cells(type)):
            return {}
        pairs = [(at, cell, part) for (at, cell), part in zip(cells, parts, strict=True)]
        if type.kind == "struct":
            alike = all(part.size == cell.bits for _, cell, part in pairs)
        else:
            alike = len({part.size for part in parts}) == 1
        return {at: part for at, _, part in pairs if alike}

    def _cells(self, type: llvm.Type) -> list[tuple[int, llvm.Type]]:
        """Its scalars, with their offsets."""
        if type.kind == "struct":
            members = zip(self._layout.offsets(type), self._module.fields(type), strict=False)
            return [
                (start + at, each) for start, field in members for at, each in self._cells(field)
            ]
        if type.kind not in ("array", "vector"):
            return [(0, type)]
        stride, inner = self._layout.size(type.element), self._cells(type.element)
        return [(n * stride + at, each) for n in range(type.count) for at, each in inner]
