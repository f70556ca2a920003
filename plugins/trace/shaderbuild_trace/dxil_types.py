"""DXIL's debug metadata: nodes as fields, locations as places, and types as lists of scalars."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from shaderbuild_backend_dxil.module import Module
from shaderbuild_backend_dxil.types import unquote
from shaderbuild_gpusim.ir import Value
from shaderbuild_trace.probes import Place
from shaderbuild_trace.source import Doubts
from shaderbuild_trace.values import Leaf

_FIELD = re.compile(r'(\w+): !?("[^"]*"|[-\w]+)')
_KINDS = {"DW_ATE_boolean": "b", "DW_ATE_float": "f", "DW_ATE_signed": "i", "DW_ATE_unsigned": "u"}
_NOTE = re.compile(
    r"@llvm\.dbg\.(value|declare)\(metadata (.*?), (?:i64 0, )?metadata !(\d+), metadata !(\d+)\)"
    r".*?!dbg !(\d+)"
)
_PIECE = re.compile(r"!DIExpression\((?:DW_OP_bit_piece, (\d+), \d+)?\)")


class Note(NamedTuple):
    """A call to `llvm.dbg`, which says that an operand holds a variable from some bit on."""

    kind: str  # value or declare
    operand: str
    variable: str
    start: int | None
    location: str


class Part(NamedTuple):
    offset: int  # in bits
    size: int
    route: tuple[int, ...]  # the fields and components that lead to it, without array indices
    leaf: Leaf | None  # None where its name is in doubt
    in_matrix: bool = False

    def fitting(self, value: Value) -> Leaf | None:
        """Its leaf, if it can hold the value."""
        if not self.leaf:
            return None
        if self.leaf.kind == "b":
            return self.leaf if value.type.kind != "f" else None
        same = (self.leaf.kind == "f") == (value.type.kind == "f")
        return self.leaf if same and self.size == 8 * value.type.itemsize else None


class Metadata:
    def __init__(self, module: Module, doubts: Doubts) -> None:
        self._raw, self._doubts = module.raw_metadata, doubts
        self.node = functools.cache(self._node)
        self.parts = functools.cache(self._parts)
        self.place = functools.cache(self._place)
        self.by_offset = functools.cache(self._by_offset)

    def notes(self, text: str) -> Iterator[Note]:
        for kind, operand, variable, expression, location in _NOTE.findall(text):
            piece = _PIECE.fullmatch(self._raw[expression])
            yield Note(kind, operand, variable, piece and int(piece[1] or 0), location)

    def _place(self, location: str | None) -> Place:
        node = self.node
        file = node(node(node(location).get("scope")).get("file")).get("filename", "")
        return Place(file, int(node(location).get("line", 0)))

    def calls(self, location: str | None) -> list[str | None]:
        """The inlined calls that are under way at a location. None is the entry point."""
        call = self.node(location).get("inlinedAt")
        return [call, *self.calls(call)] if call else [None]

    def items(self, id: str | None) -> list[str]:
        """The ids or the integers in a list."""
        return re.findall(r"(?:!|i32 )(\d+)", self._raw.get(id or "", ""))

    def _node(self, id: str | None) -> Mapping[str, str]:
        fields = _FIELD.findall(self._raw.get(id or "", ""))
        return {key: unquote(value) for key, value in fields}

    def _by_offset(self, variable: str) -> dict[int, Part]:
        node = self.node(variable)
        return {part.offset: part for part in self.parts(node.get("type"), name_of(node))}

    def _size(self, type: str | None) -> int:
        node = self.node(type)
        return int(node.get("size") or (self._size(node["baseType"]) if "baseType" in node else 0))

    def _parts(self, type: str | None, owner: str) -> list[Part]:
        """In the order of their offsets. `owner` is the variable or the member of this type."""
        node = self.node(type)
        members = [self.node(id) for id in self.items(node.get("elements"))]
        match node.get("tag"):
            case "DW_TAG_enumeration_type":
                names = {int(each["value"]): each["name"] for each in reversed(members)}
                base = self.parts(node.get("baseType"), owner)
                kind = base[0].leaf.kind if base and base[0].leaf else "i"
                return [Part(0, self._size(type), (), Leaf("", kind, names))]
            case "DW_TAG_array_type":
                inner, stride = self.parts(node["baseType"], owner), self._size(node["baseType"])
                cells = itertools.product(*(range(int(each["count"])) for each in members))
                return [
                    _within(part, n * stride, (), "".join(f"[{index}]" for index in cell))
                    for n, cell in enumerate(cells if inner else ())
                    for part in inner
                ]
            case "DW_TAG_class_type" if size := re.match(r"matrix<.*, (\d), (\d)>", node["name"]):
                return list(self._matrix(members, int(size[1]), int(size[2]), owner))
            case "DW_TAG_class_type" | "DW_TAG_structure_type":
                return list(self._members(members))
        if "encoding" in node:
            kind = _KINDS.get(node["encoding"].removesuffix("_char"), "")
            return [Part(0, self._size(type), (), Leaf("", kind) if kind else None)]
        return self.parts(node["baseType"], owner) if "baseType" in node else []

    def _members(self, members: list[Mapping[str, str]]) -> Iterator[Part]:
        stored = (
            each
            for each in members
            if each.get("tag") in ("DW_TAG_member", "DW_TAG_inheritance")
            and "Static" not in each.get("flags", "")
            and (
                each["tag"] == "DW_TAG_member" or self.parts(each["baseType"], "")
            )  # no empty base
        )
        for number, member in enumerate(stored):
            name = member.get("name", "")
            # Bit fields share a word, which also throws off the count of the fields after them.
            doubted = "size" in member and int(member["size"]) != self._size(member["baseType"])
            for part in self.parts(member["baseType"], name):
                part = _within(part, int(member.get("offset", 0)), (number,), name and f".{name}")
                yield part._replace(leaf=None, route=(-1,)) if doubted else part

    def _matrix(
        self, members: list[Mapping[str, str]], rows: int, columns: int, owner: str
    ) -> Iterator[Part]:
        row_major = self._doubts.row_major(owner)
        for n, member in enumerate(members):
            row, column = divmod(n, columns) if row_major else divmod(n, rows)[::-1]
            (cell,) = self.parts(member["baseType"], owner)
            cell = _within(cell, int(member.get("offset", 0)), (n,), f"[{row}][{column}]")
            yield cell._replace(leaf=None if row_major is None else cell.leaf, in_matrix=True)


def name_of(variable: Mapping[str, str]) -> str:
    return variable.get("name", "").removeprefix("global.")


def is_local(variable: Mapping[str, str]) -> bool:
    return not variable.get("name", "").startswith("global.")


def _within(part: Part, offset: int, route: tuple[int, ...], path: str) -> Part:
    leaf = part.leaf and part.leaf._replace(path=path + part.leaf.path)
    return part._replace(offset=offset + part.offset, route=route + part.route, leaf=leaf)
