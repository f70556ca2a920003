"""Cuts triangles to the depth range, the guard band and the shader's clip distances."""

from typing import NamedTuple

import numpy as np

from shaderbuild_gpusim.graphics import ports
from shaderbuild_gpusim.graphics.geometry import Geometry
from shaderbuild_gpusim.ir import F64, Data

_GUARD_BAND = 1 << 15  # pixels from the centre. Edge functions then fit in 64 bits.


class Pieces(NamedTuple):
    """Triangles in drawing order. `weights` give each corner from its primitive's vertices."""

    primitive: Data
    corners: Data  # (triangles, 3, 4), in clip space
    weights: Data  # (triangles, 3, 3)


def clip(geometry: Geometry, size: tuple[int, int]) -> Pieces:
    """A line is taken as a triangle whose last corner is there twice."""
    is_line = geometry.indices.shape[1] == 2
    corners = geometry.indices[:, [0, 1, -1]]
    position = geometry.vertices[ports.POSITION].astype(F64)
    x, y, z, w = position.T
    across, down = (2 * _GUARD_BAND / pixels * w for pixels in size)
    planes = np.stack([z, w - z, across - x, across + x, down - y, down + y], axis=1)
    planes = np.hstack([planes, geometry.vertices.get(ports.CLIP, planes[:, :0])])
    culls = np.hstack([planes, geometry.vertices.get(ports.CULL, planes[:, :0])])
    primitive = np.flatnonzero(geometry.indices[:, 0] >= 0)
    indices = corners[primitive]
    finite = np.isfinite(planes).all(axis=1)[indices].all(axis=1)
    seen = finite & (culls >= 0)[indices].any(axis=1).all(axis=1)
    whole = (planes >= 0)[indices].all(axis=(1, 2))
    numbers = [primitive[seen & whole]]
    weights = [np.broadcast_to(np.eye(3), (len(numbers[0]), 3, 3))]
    for number in primitive[seen & ~whole]:
        polygon = _polygon(planes[corners[number]])
        fan = [(0, n, n + 1) for n in range(1, len(polygon) - 1)]
        if is_line and fan:
            start, end = int(polygon[:, 0].argmax()), int(polygon[:, 0].argmin())
            fan = [(start, end, end)]
        numbers.append(np.full(len(fan), number))
        weights.append(polygon[np.array(fan, int).reshape(-1, 3)])
    primitive = np.concatenate(numbers)
    order = np.argsort(primitive, kind="stable")
    primitive, mixed = primitive[order], np.concatenate(weights)[order]
    places = mixed @ position[corners[primitive]]
    ahead = (places[:, :, 3] > 0).all(axis=1)
    return Pieces(primitive[ahead], places[ahead], mixed[ahead])


def _polygon(distances: Data) -> Data:
    """The weights of the corners of what is left of a triangle inside every plane."""
    polygon = np.eye(3)
    for plane in distances.T[(distances < 0).any(axis=0)]:
        heights, kept = polygon @ plane, []
        for here in range(len(polygon)):
            there = (here + 1) % len(polygon)
            if heights[here] >= 0:
                kept.append(polygon[here])
            if (heights[here] >= 0) != (heights[there] >= 0):
                # Always from the inside, so that two triangles cut a shared edge alike.
                a, b = (here, there) if heights[here] >= 0 else (there, here)
                share = heights[a] / (heights[a] - heights[b])
                kept.append(polygon[a] + share * (polygon[b] - polygon[a]))
        polygon = np.array(kept).reshape(-1, 3)
    return polygon
