"""LLVM's types and constants in the IR's terms."""

import re
import struct
from collections.abc import Iterator

from shaderbuild_backend_dxil import types as llvm
from shaderbuild_backend_dxil.module import Module
from shaderbuild_gpusim.ir import (
    BOOL,
    FLOAT,
    U16,
    UNSIGNED,
    Type,
    Unsupported,
    Value,
    constant,
    undefined,
)
from shaderbuild_reflect.layout import round_up


def scalar(type: llvm.Type) -> Type:
    if type.kind == "float":
        return FLOAT[type.bits // 8]
    if type.kind == "int" and type.bits in (1, 8, 16, 32, 64):
        return BOOL if type.bits == 1 else UNSIGNED[type.bits // 8]
    raise Unsupported(f"a DXIL value of type {type.name or type.kind}")


def literal(type: Type, text: str) -> Value:
    if text == "undef":
        return undefined(type)
    if text in ("true", "false", "zeroinitializer"):
        return constant(type, text == "true")
    if text.startswith("0xH"):
        return Value(type, U16.type(int(text[3:], 16)).view(type))
    if text.startswith("0x"):  # a double's bits, even for a float
        return constant(type, struct.unpack("<d", struct.pack("<Q", int(text, 16)))[0])
    return constant(type, float(text) if type.kind == "f" else int(text))


def typed(text: str) -> tuple[llvm.Type, str]:
    """Split `i32 %5` in two."""
    type, end = llvm.read_type(text)
    return type, re.sub(r"^(?:\s+(?:no\w+|dereferenceable\(\d+\)|readonly))*\s*", "", text[end:])


class Layout:
    """Where the parts of a variable lie, by C's rules."""

    def __init__(self, module: Module) -> None:
        self._module = module

    def size(self, type: llvm.Type) -> int:
        if type.kind == "struct":
            return round_up(self.offsets(type)[-1], self._alignment(type))
        if type.kind in ("array", "vector"):
            return type.count * self.size(type.element)
        return 4 if type.bits <= 1 else type.bits // 8

    def offsets(self, type: llvm.Type) -> list[int]:
        """Of each field of a struct, then of its end."""
        offsets = [0]
        for field in self._module.fields(type):
            offsets[-1] = round_up(offsets[-1], self._alignment(field))
            offsets.append(offsets[-1] + self.size(field))
        return offsets

    def initial(self, type: llvm.Type, text: str) -> bytes:
        if text in ("", "undef"):
            return b""
        data = bytearray(self.size(type))
        for offset, value in self._scalars(type, text, 0):
            data[offset : offset + value.type.itemsize] = value.constant.tobytes()
        return bytes(data)

    def _scalars(self, type: llvm.Type, text: str, start: int) -> Iterator[tuple[int, Value]]:
        if text in ("undef", "zeroinitializer"):
            return
        if type.kind in ("int", "float"):
            yield start, literal(scalar(type), text)
            return
        items = llvm.split_list(text[1:-1])
        is_struct = type.kind == "struct"
        offsets = self.offsets(type) if is_struct else range(0, 1 << 40, self.size(type.element))
        for offset, item in zip(offsets, items, strict=False):
            yield from self._scalars(*typed(item), start + offset)

    def _alignment(self, type: llvm.Type) -> int:
        inner = self._module.fields(type) if type.kind == "struct" else type.inner
        return max(map(self._alignment, inner)) if inner else max(1, type.bits // 8)
