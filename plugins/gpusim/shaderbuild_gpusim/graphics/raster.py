"""Direct3D's rasteriser: vertices snap to 1/256 of a pixel, and top and left edges are inside."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shaderbuild_gpusim.graphics import clipping, ports
from shaderbuild_gpusim.graphics.geometry import Geometry
from shaderbuild_gpusim.graphics.state import Draw
from shaderbuild_gpusim.ir import U8, Data
from shaderbuild_gpusim.machine import BindingError
from shaderbuild_gpusim.ops.texels import SAMPLE_POSITIONS
from shaderbuild_gpusim.shader import MAX_THREADS

_STEPS = 256  # in a pixel
_TRIED_AT_ONCE = 1 << 14  # quads


class Quads(NamedTuple):
    """A row for each 2x2 quad. `coverage` has a bit a sample, for each of its four pixels."""

    triangle: Data
    x: Data
    y: Data
    coverage: Data

    def take(self, rows: Data) -> "Quads":
        return Quads(*(column[rows] for column in self))


def sample_offsets(samples: int) -> Data:
    """From the pixel's centre, in pixels."""
    return np.array(SAMPLE_POSITIONS.get(samples, [(0, 0)])) / 16


class Triangles:
    """What is left after clipping and culling, set up for drawing.

    A plane is (a, b, c), for a * x + b * y + c at a place in pixels. `weights` has one for each
    vertex of the primitive, whose value is that vertex's weight divided by w.
    """

    def __init__(self, geometry: Geometry, draw: Draw) -> None:
        self._draw = draw
        pieces = clipping.clip(geometry, draw.size)
        pieces = clipping.Pieces(
            *(each[(pieces.corners[:, :, 3] > 0).all(axis=1)] for each in pieces)
        )
        x, y, z, w = np.moveaxis(pieces.corners, 2, 0)
        x, y = (
            np.rint((1 + axis / w) * (pixels * _STEPS / 2)).astype(np.int64)
            for axis, pixels in zip((x, -y), draw.size, strict=True)
        )
        # The edge opposite each corner. Its function is positive inside a clockwise triangle.
        x1, y1, x2, y2 = (np.roll(axis, -n, axis=1) for n in (1, 2) for axis in (x, y))
        edges = np.stack([y1 - y2, x2 - x1, x1 * y2 - x2 * y1], axis=2)
        area = edges[:, :, 2].sum(axis=1)
        front = (area > 0) == (draw.front == "clockwise")
        keep = (area != 0) & {"none": True, "front": ~front, "back": front}[draw.cull]
        x, y, z, w, edges, area = (each[keep] for each in (x, y, z, w, edges, area))
        self.primitive, self.front = pieces.primitive[keep], front[keep]
        self.vertices = geometry.indices[self.primitive]
        self.w = geometry.vertices[ports.POSITION][self.vertices, 3]
        planes = edges * [_STEPS, _STEPS, 1] / area[:, None, None]
        self.weights = np.einsum("tkc,tkv->vct", planes / w[:, :, None], pieces.weights[keep])
        # From the first corner, so that a triangle at one depth has exactly that depth.
        depths = z / w
        self.depth = np.einsum("tkc,tk->ct", planes, depths - depths[:, :1])
        self.depth[2] += depths[:, 0]
        a, b, c = np.moveaxis(edges * np.sign(area)[:, None, None], (2, 1), (0, 1))
        top_or_left = (a > 0) | ((a == 0) & (b > 0))
        self._edges = [*zip(a, b, c - ~top_or_left, strict=True)]
        self._low, self._extent = zip(*map(_quads_across, (x, y), draw.size), strict=True)

    def quads(self) -> Iterator[Quads]:
        """Those with any sample covered, in drawing order."""
        counts = self._extent[0] * self._extent[1]
        ends, total = np.cumsum(counts), int(counts.sum())
        if total > MAX_THREADS:
            raise BindingError(
                f"the triangles' bounding boxes cover {4 * total:,} pixels, "
                f"and the limit is {4 * MAX_THREADS:,}"
            )
        for first in range(0, total, _TRIED_AT_ONCE):
            numbers = np.arange(first, min(first + _TRIED_AT_ONCE, total))
            triangle = np.searchsorted(ends, numbers, side="right")
            row, column = np.divmod(numbers - (ends - counts)[triangle], self._extent[0][triangle])
            x, y = 2 * (self._low[0][triangle] + column), 2 * (self._low[1][triangle] + row)
            coverage = self._coverage(triangle, x, y)
            yield Quads(triangle, x, y, coverage).take(np.flatnonzero(coverage.view(np.uint32)))

    def _coverage(self, triangle: Data, x: Data, y: Data) -> Data:
        edges = [(a[triangle], b[triangle], c[triangle]) for a, b, c in self._edges]
        edges = [(a, b, (a * x + b * y) * _STEPS + c) for a, b, c in edges]
        offsets = ((sample_offsets(self._draw.samples) + 0.5) * _STEPS).astype(int)
        coverage, (width, height) = np.zeros((len(x), 4), U8), self._draw.size
        for pixel in range(4):
            down, across = divmod(pixel, 2)
            on_target = (x + across < width) & (y + down < height)
            for sample, (dx, dy) in enumerate(offsets + np.array([across, down]) * _STEPS):
                first, second, third = (a * dx + b * dy + c for a, b, c in edges)
                inside = ((first | second | third) >= 0) & on_target
                coverage[:, pixel] |= inside.view(U8) << sample
        return coverage


def _quads_across(corners: Data, pixels: int) -> tuple[Data, Data]:
    """The first quad that each triangle may touch along an axis, and how many."""
    low = np.maximum(corners.min(axis=1) // (2 * _STEPS), 0)
    high = np.minimum(corners.max(axis=1) // (2 * _STEPS), (pixels - 1) // 2)
    return low, np.maximum(high - low + 1, 0)
