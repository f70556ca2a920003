"""Writes packs. docs/engines.md has the format, and sdk/shaderbuild_pack.h reads it."""

import struct

from shaderbuild.api import Request, Result

VERSION = 1
_HEADER = struct.Struct("<4sIQII8x")  # magic, version, file size, entries, alignment
_SPAN = struct.Struct("<QQ")  # offset, size
_SPANS_AN_ENTRY = 4


class _Heap:
    """The bytes after the table. Equal contents are stored once."""

    def __init__(self, start: int) -> None:
        self.data = bytearray()
        self._start = start
        self._offsets: dict[tuple[bytes, int], int] = {}

    def add(self, content: bytes, alignment: int = 1) -> bytes:
        if (content, alignment) not in self._offsets:
            self.data += bytes(-(self._start + len(self.data)) % alignment)
            self._offsets[content, alignment] = self._start + len(self.data)
            self.data += content
        return _SPAN.pack(self._offsets[content, alignment], len(content))


def run(request: Request) -> Result:
    alignment, labels = request.params
    entries = sorted(
        (key.encode(), stage.encode(), member["binary"], member.get("reflection", b""))
        for (key, stage), member in zip(labels, request.members, strict=True)
    )
    start = _HEADER.size + len(entries) * _SPANS_AN_ENTRY * _SPAN.size
    heap = _Heap(start)
    # Keys lie together, so that a search touches few pages of a mapped file.
    names = [heap.add(key) + heap.add(stage + b"\0") for key, stage, _, _ in entries]
    texts = [heap.add(reflection + b"\0") for _, _, _, reflection in entries]
    binaries = [heap.add(binary, alignment) for _, _, binary, _ in entries]
    table = (span for entry in zip(names, binaries, texts, strict=True) for span in entry)
    header = _HEADER.pack(b"SBPK", VERSION, start + len(heap.data), len(entries), alignment)
    return Result({"file": b"".join([header, *table, heap.data])})
