"""SPIR-V's opcodes and enumerations, from the Khronos grammar (see generate_grammar.py)."""

import os

import msgspec


class Opcode(msgspec.Struct, array_like=True, frozen=True, gc=False):
    name: str  # "OpLoad"
    has_type: bool
    has_result: bool
    operands: str  # a letter each: id, literal or string. The last one repeats.
    group: str  # the specification's class, such as "Arithmetic"


class _Grammar(msgspec.Struct):
    opcodes: dict[int, Opcode]
    enums: dict[str, dict[int, str]]


with open(os.path.join(os.path.dirname(__file__), "grammar.json"), "rb") as _file:
    _GRAMMAR = msgspec.json.decode(_file.read(), type=_Grammar)

OPCODES = _GRAMMAR.opcodes
NUMBERS = {opcode.name: number for number, opcode in OPCODES.items()}
ENUMS = _GRAMMAR.enums
"""Names by kind and value: `ENUMS["StorageClass"][4]`, `ENUMS["GLSL.std.450"][31]`."""


def enum_name(kind: str, value: int) -> str:
    """The name of an enumerant, or its number if it is newer than the grammar."""
    return ENUMS[kind].get(value) or str(value)


def enum_value(kind: str, name: str) -> int:
    return next(value for value, known in ENUMS[kind].items() if known == name)
