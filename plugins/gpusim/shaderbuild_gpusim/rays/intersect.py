"""Where rays meet primitives. Each result has a row for each ray and a column for each primitive.

The arithmetic is in doubles, so that results are all but exact once they are rounded to floats.
"""

import numpy as np

from shaderbuild_gpusim.ir import F32, Data


def triangles(origin: Data, direction: Data, vertices: Data) -> tuple[Data, Data, Data]:
    """The distance, which is NaN for a miss; the barycentrics; and whether it is clockwise."""
    direction = direction[:, None]
    a, b, c = (vertices[:, corner] - origin[:, None] for corner in range(3))
    edges = [(b, c), (c, a), (a, b)]
    # Two triangles get exactly opposite weights from the edge that they share.
    weights = [_dot(direction, np.cross(start, end)) for start, end in edges]
    total = weights[0] + weights[1] + weights[2]
    inside = total != 0
    for weight, (start, end) in zip(weights, edges, strict=True):
        side = np.sign(weight)
        if (tied := inside & (weight == 0)).any():
            side[tied] = _side_if_nudged((start - end)[tied], direction[tied.nonzero()[0], 0])
        inside &= side == np.sign(total)
    distance = np.where(inside, _dot(a, np.cross(b, c)) / total, np.nan)
    barycentrics = np.stack(weights[1:], axis=-1) / total[..., None]
    return distance.astype(F32), barycentrics + 0.0, total < 0


def boxes(origin: Data, direction: Data, corners: Data) -> tuple[Data, Data]:
    """The distances at which the ray's line enters and leaves. For a miss it leaves first."""
    direction = direction[:, None]
    low, high = (corners[:, corner] - origin[:, None] for corner in range(2))
    always = np.where((low <= 0) & (high >= 0), np.inf, -np.inf)
    a, b = low / direction, high / direction
    enters = np.where(direction == 0, -always, np.minimum(a, b))
    leaves = np.where(direction == 0, always, np.maximum(a, b))
    return enters.max(axis=-1), leaves.min(axis=-1)


def _dot(a: Data, b: Data) -> Data:
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]


def _side_if_nudged(edge: Data, direction: Data) -> Data:
    """A ray through a shared edge must hit once, so move it a hair along x, then y, then z."""
    slopes = np.sign(np.cross(edge, direction))
    return slopes[np.arange(len(slopes)), (slopes != 0).argmax(axis=1)]
