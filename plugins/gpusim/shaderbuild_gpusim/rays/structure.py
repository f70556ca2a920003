"""An acceleration structure: a scene, checked and laid out as arrays."""

from typing import Any, NamedTuple

import numpy as np

from shaderbuild_gpusim import fields
from shaderbuild_gpusim.ir import F32, F64, U8, U32, Data, Type
from shaderbuild_gpusim.machine import BindingError
from shaderbuild_gpusim.rays.schema import Geometry, Instance, Scene
from shaderbuild_gpusim.storage import Memory

MAX_PRIMITIVES = 100_000


class Part(NamedTuple):
    """One geometry of one instance."""

    instance: Instance
    instance_index: int
    geometry_index: int
    first: int  # the number of its first primitive in the whole scene
    points: Data  # (primitives, 3 vertices or 2 corners, xyz)
    opaque: bool
    object_to_world: Data
    world_to_object: Data

    @property
    def has_triangles(self) -> bool:
        return bool(self.points.shape[1] == 3)


class Structure(Memory):
    """It is opaque to shaders, so it has no bytes."""

    def __init__(self, name: str, scene: Scene) -> None:
        super().__init__(name, np.zeros(0, U8))
        self.parts: list[Part] = []
        total = 0
        for number, instance in enumerate(scene.instances):
            place, flags = f"{name}.instances[{number}]", instance.flags
            matrices = _matrices(instance.transform, f"{place}.transform")
            if "force_opaque" in flags and "force_non_opaque" in flags:
                raise BindingError(f"{place} has both `force_opaque` and `force_non_opaque`")
            for index, geometry in enumerate(instance.geometries):
                points = _points(geometry, f"{place}.geometries[{index}]")
                opaque = "force_non_opaque" not in flags and (
                    geometry.opaque or "force_opaque" in flags
                )
                self.parts.append(Part(instance, number, index, total, points, opaque, *matrices))
                total += len(points)
                if total > MAX_PRIMITIVES:
                    raise BindingError(f"`{name}` has more than {MAX_PRIMITIVES:,} primitives")


def _matrices(transform: Any, place: str) -> tuple[Data, Data]:
    matrix = np.eye(4)
    if transform is not None:
        given = _rows(transform, F32, 1, place)
        if given.size != 12:
            raise BindingError(f"{place} takes three rows of four values, not {given.size} values")
        matrix[:3] = given.reshape(3, 4)
    if not np.isfinite(matrix).all() or not np.linalg.det(matrix):
        raise BindingError(f"{place} has no inverse")
    return matrix[:3], np.linalg.inv(matrix)[:3]


def _points(geometry: Geometry, place: str) -> Data:
    if (geometry.triangles is None) == (geometry.boxes is None):
        raise BindingError(f"{place} needs either `triangles` or `boxes`")
    if geometry.boxes is not None:
        if geometry.indices is not None:
            raise BindingError(f"{place}: only `triangles` take `indices`")
        corners = _rows(geometry.boxes, F32, 6, f"{place}.boxes").reshape(-1, 2, 3)
        if (corners[:, 0] > corners[:, 1]).any():
            raise BindingError(f"{place}.boxes: give each box's least corner first")
        return corners.astype(F64)
    width = 9 if geometry.indices is None else 3
    vertices = _rows(geometry.triangles, F32, width, f"{place}.triangles")
    if geometry.indices is not None:
        indices = _rows(geometry.indices, U32, 3, f"{place}.indices")
        if (indices >= len(vertices)).any():
            raise BindingError(
                f"{place}.indices has {indices.max()}, but there are {len(vertices)} vertices"
            )
        vertices = vertices[indices]
    return vertices.reshape(-1, 3, 3).astype(F64)


def _rows(values: Any, type: Type, width: int, place: str) -> Data:
    if np.size(values if isinstance(values, np.ndarray) else 0) > 9 * MAX_PRIMITIVES:
        raise BindingError(f"{place} has more than {MAX_PRIMITIVES:,} primitives")
    flat = fields.numbers(values, type, place)
    if flat.size % width:
        raise BindingError(f"{place} has {flat.size} values, which is not a multiple of {width}")
    return flat.reshape(-1, width)
