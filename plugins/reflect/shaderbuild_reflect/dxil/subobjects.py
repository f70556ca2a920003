"""A library's root signature subobjects, which only its container's RDAT part holds.

RDAT is a list of sections. A subobject is a kind, a name and words that point into the others.
"""

import struct
from collections import defaultdict

from shaderbuild_reflect.dxil.root_signature import read_root_signature
from shaderbuild_reflect.model import Subobject

_STRINGS, _INDICES, _BYTES, _SUBOBJECTS = 1, 2, 5, 6
_GLOBAL, _LOCAL, _ASSOCIATION = 1, 2, 8
_NONE = 0xFFFFFFFF


def read_subobjects(part: bytes) -> tuple[Subobject, ...]:
    sections = _sections(part)
    if _SUBOBJECTS not in sections:
        return ()

    def text(at: int) -> str:
        return sections[_STRINGS][at : sections[_STRINGS].index(0, at)].decode()

    table = sections[_SUBOBJECTS]
    count, stride = struct.unpack_from("<2I", table)
    records = [struct.unpack_from("<4I", table, at) for at in range(8, 8 + count * stride, stride)]
    exports: dict[str, list[str]] = defaultdict(list)
    for kind, _, subject, names in records:
        if kind == _ASSOCIATION and names != _NONE:
            (length,) = struct.unpack_from("<I", sections[_INDICES], 4 * names)
            offsets = struct.unpack_from(f"<{length}I", sections[_INDICES], 4 * names + 4)
            exports[text(subject)] += map(text, offsets)
    return tuple(
        Subobject(
            text(name),
            kind == _LOCAL,
            tuple(exports[text(name)]),
            read_root_signature(sections[_BYTES][start : start + size]),
        )
        for kind, name, start, size in records
        if kind in (_GLOBAL, _LOCAL)
    )


def _sections(part: bytes) -> dict[int, bytes]:
    _, count = struct.unpack_from("<2I", part)
    found = {}
    for offset in struct.unpack_from(f"<{count}I", part, 8):
        kind, size = struct.unpack_from("<2I", part, offset)
        found[kind] = part[offset + 8 : offset + 8 + size]
    return found
