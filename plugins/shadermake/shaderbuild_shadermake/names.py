"""The names that ShaderMake gives its outputs."""

import posixpath
import re
import sys

from shaderbuild_shadermake.config import Permutation

_MASK = (1 << 64) - 1


def shader_name(permutation: Permutation, flatten: bool) -> str:
    """Without an extension. The permutations of one blob share it."""
    flags = permutation.flags
    inside = re.sub(r"^(\.\./|/|\w:)*", "", posixpath.normpath(permutation.source))
    name = posixpath.splitext(inside)[0]
    if flatten or "output" in flags:
        name = posixpath.basename(name)
    if (entry := flags.last("entryPoint", "main")) != "main":
        name += f"_{entry}"
    folder = flags.last("output").replace("\\", "/")
    return posixpath.normpath(posixpath.join(folder, name + flags.last("outputSuffix")))


def permutation_suffix(permutation: Permutation) -> str:
    """It comes from C++'s std::hash, so it follows the system's usual C++ library."""
    key = " ".join(sorted(permutation.flags.all("define"))).encode()
    if not key:
        return ""
    value = fnv1a(key) if sys.platform == "win32" else murmur(key)
    return f"_{(value ^ value >> 32) & 0xFFFFFFFF:08X}"


def fnv1a(data: bytes) -> int:
    """Microsoft's std::hash."""
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 & _MASK
    return value


def murmur(data: bytes) -> int:
    """MurmurHash64A with the seed of libstdc++'s std::hash."""
    factor = 0xC6A4A7935BD1E995

    def mix(value: int) -> int:
        value = value * factor & _MASK
        return value ^ value >> 47

    value = 0xC70F6907 ^ len(data) * factor & _MASK
    for start in range(0, len(data), 8):
        block = data[start : start + 8]
        word = int.from_bytes(block, "little")
        value = (value ^ (mix(word) * factor if len(block) == 8 else word)) * factor & _MASK
    return mix(value ^ value >> 47)
