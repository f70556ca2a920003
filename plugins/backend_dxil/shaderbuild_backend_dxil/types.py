"""LLVM types, as DXC's disassembly spells them."""

import functools
import re
from typing import Literal

import msgspec

from shaderbuild.errors import BinaryError

NAME = r'(?:"[^"]*"|[-\w$.]+)'
"""What follows a `%` or an `@`."""


class Type(msgspec.Struct, frozen=True, cache_hash=True):
    kind: Literal["void", "int", "float", "vector", "array", "pointer", "struct", "function"]
    bits: int = 0  # int, float
    count: int = 0  # vector, array
    inner: tuple["Type", ...] = ()  # the element; a literal struct's fields; result and parameters
    name: str = ""  # a named struct, whose fields `Module.fields` gives
    space: int = 0  # a pointer's address space: 3 is groupshared

    @property
    def element(self) -> "Type":
        return self.inner[0]


_FLOATS = {"half": 16, "float": 32, "double": 64}
_START = re.compile(
    rf"\s*(?:i(?P<int>\d+)|(?P<float>half|float|double)|(?P<void>void|label|metadata|opaque)"
    rf"|%(?P<name>{NAME})|\[(?P<array>\d+) x |<(?P<vector>\d+) x |(?P<struct><?\{{))"
)
_SUFFIX = re.compile(r"(?: addrspace\((\d+)\))?\*|( \()(?=[^()]*(?:\(\d+\)[^()]*)*\)\*)")
_CLOSE = re.compile(r"\s*(?:\}>|\}|\))")
_NESTING = re.compile(r'[({<"\[]')
_TOKEN = re.compile(r'"[^"]*"|[][(){}<>,]')
_ESCAPES = re.compile(rb"\\([0-9A-Fa-f]{2})")


def read_type(text: str, at: int = 0) -> tuple[Type, int]:
    """The type that starts at `text[at]`, and where it ends."""
    start = _START.match(text, at)
    if not start or not start.lastgroup:
        raise BinaryError(f"expected a DXIL type at `{text[at : at + 40]}`")
    word, at = start[start.lastgroup], start.end()
    match start.lastgroup:
        case "int":
            found = Type("int", int(word))
        case "float":
            found = Type("float", _FLOATS[word])
        case "name":
            found = Type("struct", name=unquote(word))
        case "array" | "vector" as kind:
            element, at = read_type(text, at)
            found, at = Type(kind, count=int(word), inner=(element,)), at + 1
        case "struct":
            fields, at = _read_list(text, at)
            found = Type("struct", inner=fields)
        case _:
            found = Type("void")
    while suffix := _SUFFIX.match(text, at):
        if suffix[2]:
            parameters, at = _read_list(text, suffix.end())
            found = Type("function", inner=(found, *parameters))
        else:
            found, at = Type("pointer", inner=(found,), space=int(suffix[1] or 0)), suffix.end()
    return found, at


@functools.lru_cache(maxsize=8192)
def parse_type(text: str) -> Type:
    """The type that `text` starts with."""
    return read_type(text)[0]


def split_list(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes."""
    if not _NESTING.search(text):
        return [item.strip() for item in text.split(",")] if text.strip() else []
    items, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        mark = token[0]
        if mark == "," and not depth:
            items.append(text[start : token.start()].strip())
            start = token.end()
        depth += (mark in "([{<") - (mark in ")]}>")
    return [*items, text[start:].strip()]


def unquote(name: str) -> str:
    """A name or a string without its quotes and `\\XX` escapes."""
    name = name.strip('"')
    if "\\" not in name:
        return name
    data = _ESCAPES.sub(lambda code: bytes([int(code[1], 16)]), name.encode())
    return data.decode(errors="replace")


def _read_list(text: str, at: int) -> tuple[tuple[Type, ...], int]:
    items = []
    while not (close := _CLOSE.match(text, at)):
        item, at = read_type(text, at + text.startswith(",", at))
        items.append(item)
    return tuple(items), close.end()
