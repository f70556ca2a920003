"""Reads and writes SPIR-V modules. `parse(data).to_bytes()` gives `data` back."""

import struct
from collections.abc import Sequence

import msgspec

from shaderbuild.errors import BinaryError
from shaderbuild_backend_spirv.grammar import NUMBERS, OPCODES, Opcode

MAGIC = b"\x03\x02\x23\x07"
_HEADER_WORDS = 5


class Instruction(msgspec.Struct, gc=False):
    op: str  # "OpLoad"; "Op" and the number for one that is newer than the grammar
    type: int = 0  # the result's type, or 0
    id: int = 0  # the result, or 0
    operands: tuple[int, ...] = ()  # the words after those two

    def ids(self) -> list[int]:
        """The operands that are ids, as far as the first string. All, for an unknown opcode."""
        return [self.operands[at] for at in self.id_places()]

    def id_places(self) -> list[int]:
        kinds = opcode(self.op).operands.partition("s")
        letters = kinds[0] + ("l" if kinds[1] or not kinds[0] else "")
        last = len(letters) - 1
        return [at for at in range(len(self.operands)) if letters[min(at, last)] == "i"]


class Module(msgspec.Struct):
    version: int  # 0x00010600 is 1.6
    generator: int
    bound: int  # above every id
    instructions: list[Instruction]

    def to_bytes(self) -> bytes:
        words = [int.from_bytes(MAGIC, "little"), self.version, self.generator, self.bound, 0]
        for item in self.instructions:
            rest = (*filter(None, (item.type, item.id)), *item.operands)
            words += ((len(rest) + 1) << 16 | _number(item.op), *rest)
        return struct.pack(f"<{len(words)}I", *words)


def parse(data: bytes) -> Module:
    """Split a module into instructions. Raises BinaryError if it is not whole."""
    if data[:4] != MAGIC:
        raise BinaryError("not a SPIR-V module: it lacks the magic number")
    if len(data) % 4 or len(data) < 4 * _HEADER_WORDS:
        raise BinaryError(f"the SPIR-V module is truncated at byte {len(data)}")
    words = struct.unpack(f"<{len(data) // 4}I", data)
    instructions: list[Instruction] = []
    add, known, at, total = instructions.append, OPCODES.get, _HEADER_WORDS, len(words)
    while at < total:
        word = words[at]
        end = at + (word >> 16)
        code = known(word & 0xFFFF) or opcode(f"Op{word & 0xFFFF}")
        if not at + code.has_type + code.has_result < end <= total:
            raise BinaryError(f"the SPIR-V {code.name} at byte {4 * at} is truncated or damaged")
        if code.has_type:
            add(Instruction(code.name, words[at + 1], words[at + 2], words[at + 3 : end]))
        elif code.has_result:
            add(Instruction(code.name, 0, words[at + 1], words[at + 2 : end]))
        else:
            add(Instruction(code.name, 0, 0, words[at + 1 : end]))
        at = end
    return Module(words[1], words[2], words[3], instructions)


def opcode(name: str) -> Opcode:
    return OPCODES.get(_number(name)) or Opcode(name, False, False, "i", "Reserved")


def read_string(words: Sequence[int]) -> tuple[str, Sequence[int]]:
    """The string that `words` start with, and the words after it."""
    text = struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0]
    return text.decode(errors="replace"), words[len(text) // 4 + 1 :]


def string_words(text: str) -> tuple[int, ...]:
    data = text.encode()
    count = len(data) // 4 + 1
    return struct.unpack(f"<{count}I", data.ljust(4 * count, b"\0"))


def _number(name: str) -> int:
    return NUMBERS[name] if name in NUMBERS else int(name[2:])
