"""Direct3D's rasteriser: vertices snap to 1/256 of a pixel, and top and left edges are inside."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from shaderbuild_gpusim.compute import MAX_THREADS
from shaderbuild_gpusim.graphics import clipping, ports
from shaderbuild_gpusim.graphics.geometry import Geometry
from shaderbuild_gpusim.graphics.state import Draw
from shaderbuild_gpusim.ir import U8, Data, Unsupported
from shaderbuild_gpusim.machine import BindingError
from shaderbuild_gpusim.ops.texels import SAMPLE_POSITIONS

_STEPS = 256  # in a pixel
_TRIED_AT_ONCE = 1 << 14  # quads


class Quads(NamedTuple):
    """A row for each 2x2 quad. `coverage` has a bit a sample, for each of its four pixels."""

    shape: Data
    x: Data
    y: Data
    coverage: Data

    def take(self, rows: Data) -> "Quads":
        return Quads(*(column[rows] for column in self))


def sample_offsets(samples: int) -> Data:
    """From the pixel's centre, in pixels."""
    return np.array(SAMPLE_POSITIONS.get(samples, [(0, 0)])) / 16


def set_up(geometry: Geometry, draw: Draw) -> "Shapes":
    if (corners := geometry.indices.shape[1]) == 3:
        return _Triangles(geometry, draw)
    if corners != 2 or draw.samples > 1:
        raise Unsupported("rasterising points, patches, or lines with several samples")
    return _Lines(geometry, draw)


class Shapes(ABC):
    """What is left after clipping and culling, set up for drawing.

    A plane is (a, b, c), for a * x + b * y + c at a place in pixels. `weights` has one for each
    vertex of the primitive, whose value is that vertex's weight divided by w.
    """

    def __init__(self, geometry: Geometry, draw: Draw) -> None:
        self._draw = draw
        pieces = clipping.clip(geometry, draw.size)
        x, y, z, w = np.moveaxis(pieces.corners, 2, 0)
        x, y = (
            np.rint((1 + axis / w) * (pixels * _STEPS / 2)).astype(np.int64)
            for axis, pixels in zip((x, -y), draw.size, strict=True)
        )
        keep, self.front, planes = self._planes(x, y)
        x, y, z, w, planes = x[keep], y[keep], z[keep], w[keep], planes * [_STEPS, _STEPS, 1]
        self.primitive = pieces.primitive[keep]
        self.vertices = geometry.indices[self.primitive][:, [0, 1, -1]]
        self.w = geometry.vertices[ports.POSITION][self.vertices, 3]
        self.weights = np.einsum("tkc,tkv->vct", planes / w[:, :, None], pieces.weights[keep])
        # From the first corner, so that a shape at one depth has exactly that depth.
        depths = z / w
        self.depth = np.einsum("tkc,tk->ct", planes, depths - depths[:, :1])
        self.depth[2] += depths[:, 0]
        self._low, self._extent = zip(*map(_quads_across, (x, y), draw.size), strict=True)

    @abstractmethod
    def _planes(self, x: Data, y: Data) -> tuple[Data, Data, Data]:
        """Which shapes to draw; and for those, the facing and each corner's weight, by steps."""

    @abstractmethod
    def _covers(self, shape: Data, x: Data, y: Data) -> Callable[[int, int], Data]:
        """Gives a test of the place that is some steps from each quad's corner."""

    def quads(self) -> Iterator[Quads]:
        """Those with any sample covered, in drawing order."""
        counts = self._extent[0] * self._extent[1]
        ends, total = np.cumsum(counts), int(counts.sum())
        if total > MAX_THREADS:
            raise BindingError(
                f"the primitives' bounding boxes cover {4 * total:,} pixels, "
                f"and the limit is {4 * MAX_THREADS:,}"
            )
        for first in range(0, total, _TRIED_AT_ONCE):
            numbers = np.arange(first, min(first + _TRIED_AT_ONCE, total))
            shape = np.searchsorted(ends, numbers, side="right")
            row, column = np.divmod(numbers - (ends - counts)[shape], self._extent[0][shape])
            x, y = 2 * (self._low[0][shape] + column), 2 * (self._low[1][shape] + row)
            coverage = self._coverage(shape, x, y)
            yield Quads(shape, x, y, coverage).take(np.flatnonzero(coverage.view(np.uint32)))

    def _coverage(self, shape: Data, x: Data, y: Data) -> Data:
        covers = self._covers(shape, x * _STEPS, y * _STEPS)
        offsets = ((sample_offsets(self._draw.samples) + 0.5) * _STEPS).astype(int)
        coverage, (width, height) = np.zeros((len(x), 4), U8), self._draw.size
        for pixel in range(4):
            down, across = divmod(pixel, 2)
            on_target = (x + across < width) & (y + down < height)
            for sample, (dx, dy) in enumerate(offsets + np.array([across, down]) * _STEPS):
                coverage[:, pixel] |= (covers(dx, dy) & on_target).view(U8) << sample
        return coverage


class _Triangles(Shapes):
    def _planes(self, x: Data, y: Data) -> tuple[Data, Data, Data]:
        # The edge opposite each corner. Its function is positive inside a clockwise triangle.
        x1, y1, x2, y2 = (np.roll(axis, -n, axis=1) for n in (1, 2) for axis in (x, y))
        edges = np.stack([y1 - y2, x2 - x1, x1 * y2 - x2 * y1], axis=2)
        area = edges[:, :, 2].sum(axis=1)
        front = (area > 0) == (self._draw.front == "clockwise")
        keep = (area != 0) & {"none": True, "front": ~front, "back": front}[self._draw.cull]
        edges, area = edges[keep], area[keep, None, None]
        a, b, c = np.moveaxis(edges * np.sign(area), (2, 1), (0, 1))
        top_or_left = (a > 0) | ((a == 0) & (b > 0))
        self._edges = [*zip(a, b, c - ~top_or_left, strict=True)]
        return keep, front[keep], edges / area

    def _covers(self, shape: Data, x: Data, y: Data) -> Callable[[int, int], Data]:
        edges = [(a[shape], b[shape], c[shape]) for a, b, c in self._edges]
        edges = [(a, b, a * x + b * y + c) for a, b, c in edges]

        def inside(dx: int, dy: int) -> Data:
            first, second, third = (a * dx + b * dy + c for a, b, c in edges)
            return (first | second | third) >= 0

        return inside


class _Lines(Shapes):
    """A line covers the pixels whose diamonds it leaves."""

    def _planes(self, x: Data, y: Data) -> tuple[Data, Data, Data]:
        keep = (x[:, 0] != x[:, 1]) | (y[:, 0] != y[:, 1])
        (x0, x1, _), (y0, y1, _) = x[keep].T, y[keep].T
        # A nudge up, and a smaller one left, puts a diamond's lower edges and right corner inside.
        self._ends = np.array([x0, x1]) - 2.0**-18, np.array([y0, y1]) - 2.0**-9
        dx, dy = x1 - x0, y1 - y0
        along = (np.array([dx, dy, -dx * x0 - dy * y0]) / (dx * dx + dy * dy)).T
        planes = np.stack([np.array([0, 0, 1]) - along, along, 0 * along], axis=1)
        return keep, np.ones(len(along), bool), planes

    def _covers(self, shape: Data, x: Data, y: Data) -> Callable[[int, int], Data]:
        xs, ys, half = self._ends[0][:, shape] - x, self._ends[1][:, shape] - y, _STEPS / 2

        def leaves(dx: int, dy: int) -> Data:
            # Along the diagonals a diamond is a square: find when the line is within each pair.
            diagonals = (xs - dx + (ys - dy), xs - dx - (ys - dy))
            times = [(np.array([[-half], [half]]) - a) / (b - a) for a, b in diagonals]
            enters = np.maximum(*(each.min(axis=0) for each in times))
            exits = np.minimum(*(each.max(axis=0) for each in times))
            return (enters < exits) & (exits > 0) & (exits < 1)

        return leaves


def _quads_across(corners: Data, pixels: int) -> tuple[Data, Data]:
    """The first quad that each shape may touch along an axis, and how many."""
    low = np.maximum((corners.min(axis=1) - 1) // (2 * _STEPS), 0)
    high = np.minimum(corners.max(axis=1) // (2 * _STEPS), (pixels - 1) // 2)
    return low, np.maximum(high - low + 1, 0)
