"""The tessellator, for integer partitioning.

The points are those of both APIs. How a ring is stitched to the next is open in Vulkan, and here
goes by the shorter diagonal.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from shaderbuild_gpusim.ir import F32, Data

FACTORS = {"isoline": (2, 0), "tri": (3, 1), "quad": (4, 2)}
"""How many edge and inside factors each domain has."""

Point = tuple[Fraction, Fraction]
Primitive = tuple[Point, ...]

_0, _1 = Fraction(0), Fraction(1)


@functools.lru_cache(256)
def pattern(domain: str, factors: tuple[int, ...], clockwise: bool) -> tuple[Data, Data]:
    """The points as (u, v, w), and each primitive's corners among them."""
    ways: dict[str, Any] = {"isoline": _isolines, "tri": _triangle, "quad": _quad}
    primitives = ways[domain](*factors)
    numbers: dict[Point, int] = {}
    corners = np.array([[numbers.setdefault(p, len(numbers)) for p in each] for each in primitives])
    points = np.array([(u, v, (1 - u - v) * (domain == "tri")) for u, v in numbers], F32)
    return points, corners if clockwise or domain == "isoline" else corners[:, [0, 2, 1]]


def _isolines(lines: int, segments: int) -> Iterator[Primitive]:
    for v in (Fraction(n, lines) for n in range(lines)):
        yield from itertools.pairwise(_side((_0, v), (_1, v), segments))


def _triangle(left: int, top: int, slope: int, inside: int) -> Iterator[Primitive]:
    corners = [(_0, _0), (_1, _0), (_0, _1)]
    if left == top == slope == inside == 1:
        yield tuple(corners)
        return
    inside, outer = max(inside, 2), _ring(corners, (top, slope, left))
    for segments in range(inside - 2, -1, -2):
        scale = Fraction(segments, inside)
        shrunk = [(u * scale + (1 - scale) / 3, v * scale + (1 - scale) / 3) for u, v in corners]
        yield from _stitch(outer, outer := _ring(shrunk, [segments] * 3))
        if segments == 1:
            yield tuple(shrunk)


def _quad(left: int, top: int, right: int, bottom: int, *inside: int) -> Iterator[Primitive]:
    us = vs = [_0, _1]
    if {left, top, right, bottom, *inside} != {1}:
        outer = _ring(_rectangle(us, vs), (top, right, bottom, left))
        us, vs = ([Fraction(k, max(n, 2)) for k in range(1, max(n, 2))] for n in inside)
        yield from _stitch(outer, _ring(_rectangle(us, vs), [len(us) - 1, len(vs) - 1] * 2))
    for across, down in itertools.product(itertools.pairwise(us), itertools.pairwise(vs)):
        a, b, c, d = _rectangle(across, down)
        yield from ((a, b, c), (a, c, d))


def _rectangle(us: Sequence[Fraction], vs: Sequence[Fraction]) -> list[Point]:
    return [(us[0], vs[0]), (us[-1], vs[0]), (us[-1], vs[-1]), (us[0], vs[-1])]


def _ring(corners: Sequence[Point], segments: Sequence[int]) -> list[list[Point]]:
    return [*map(_side, corners, [*corners[1:], corners[0]], segments)]


def _side(start: Point, end: Point, segments: int) -> list[Point]:
    shares = (Fraction(n, max(segments, 1)) for n in range(segments + 1))
    return [
        (start[0] + t * (end[0] - start[0]), start[1] + t * (end[1] - start[1])) for t in shares
    ]


def _stitch(outer: list[list[Point]], inner: list[list[Point]]) -> Iterator[Primitive]:
    for a, b in zip(outer, inner, strict=True):
        while a[1:] or b[1:]:
            if not b[1:] or (a[1:] and _apart(a[1], b[0]) <= _apart(a[0], b[1])):
                yield a[0], a[1], b[0]
                a = a[1:]
            else:
                yield a[0], b[1], b[0]
                b = b[1:]


def _apart(a: Point, b: Point) -> Fraction:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2
