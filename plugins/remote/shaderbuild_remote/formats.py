"""What a shared cache holds. A request for each result would cost more than a small compile.

A *pack* is some hundred results, each compressed on its own. An *index* says which pack holds the
result of which action: its rows are sorted and of one width, so it is searched without parsing.
Neither is ever changed, so writers need no lock.
"""

import bisect
import struct
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct
from msgspec.msgpack import decode, encode

from shaderbuild.actions import Shape
from shaderbuild.api import Diagnostic, Result
from shaderbuild.naming import is_inside
from shaderbuild.ordering import GIVEN

T = TypeVar("T")

MAX_RESULT_BYTES = 64 << 20
MAX_OBJECT_BYTES = 128 << 20
NO_READS = bytes(16)

_ROW = struct.Struct(">16s16s16sQ16sII")


class Damaged(Exception):
    """An object that no sound writer made."""


class Row(NamedTuple):
    action: bytes
    shape: bytes  # with `state`, the files that it read, as in `Reads`
    state: bytes
    written: int  # nanoseconds: the newest row wins, which mends a pack that is lost
    pack: bytes
    start: int
    end: int


class Packed(Struct, array_like=True):
    products: dict[str, int]  # places in `blobs`, as several products are often the same bytes
    blobs: list[bytes]
    diagnostics: list[Diagnostic]
    publish: dict[str, str]
    seconds: float


class Index(Struct, array_like=True):
    rows: bytes
    shapes: dict[bytes, bytes]

    def all(self) -> list[Row]:
        return [Row(*fields) for fields in _ROW.iter_unpack(self.rows)]

    def find(self, action: bytes) -> Iterator[Row]:
        rows, places = self.rows, range(0, len(self.rows), _ROW.size)
        first = bisect.bisect_left(places, action, key=lambda at: rows[at : at + len(action)])
        for at in places[first:]:
            if not rows.startswith(action, at):
                return
            yield Row(*_ROW.unpack_from(rows, at))


def write_index(rows: list[Row], shapes: dict[bytes, bytes], others: Iterable[Index] = ()) -> bytes:
    """One that takes in `others`, with only the newest row for each result."""
    for index in others:
        rows = rows + index.all()
        shapes = index.shapes | shapes
    newest = {(row.action, row.shape, row.state): row for row in sorted(rows)}
    return encode(Index(b"".join([_ROW.pack(*row) for row in newest.values()]), shapes))


def read_index(data: bytes) -> Index:
    index = _decode(data, Index)
    if len(index.rows) % _ROW.size:
        raise Damaged("an index ends in the middle of a row")
    return index


def read_shape(data: bytes) -> Shape:
    return _decode(data, Shape)


def is_safe(shape: Shape, views: Collection[str]) -> bool:
    """A view names code to run, and looking at a network path logs in to its server."""
    return not any(
        (view and view not in views) or path.startswith("//") or "\\" in path or "\0" in path
        for path, view in shape
    )


def write_result(result: Result, seconds: float) -> bytes:
    places = {data: place for place, data in enumerate(dict.fromkeys(result.products.values()))}
    products = {name: places[data] for name, data in result.products.items()}
    return encode(Packed(products, list(places), result.diagnostics, result.publish, seconds))


def read_result(pack: bytes, row: Row) -> tuple[Result, float]:
    """With the seconds that it took to make."""
    try:
        data = zlib.decompressobj().decompress(pack[row.start : row.end], MAX_RESULT_BYTES + 1)
        if len(data) > MAX_RESULT_BYTES:
            raise Damaged(f"a result is larger than {MAX_RESULT_BYTES >> 20} MiB")
        packed = _decode(data, Packed)
        products = {name: packed.blobs[place] for name, place in packed.products.items()}
    except (zlib.error, IndexError):
        raise Damaged("a result cannot be unpacked") from None
    if not all(map(is_inside, packed.publish.values())):
        raise Damaged("a result names a path outside the output folder")
    if not products.keys().isdisjoint(GIVEN):
        raise Damaged("a result has a product that only the manifest gives")
    return Result(products, packed.diagnostics, packed.publish), packed.seconds


def _decode(data: bytes, kind: type[T]) -> T:
    try:
        return decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError):
        raise Damaged("an object cannot be decoded") from None
