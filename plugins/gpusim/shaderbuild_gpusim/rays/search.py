"""The search for each lane's hit, which ray queries and TraceRay share.

The APIs leave the order of candidates open. Here the nearest opaque triangle is committed first,
and the other primitives then follow in the scene's order, if they are still within reach.
"""

from collections.abc import Iterator, Sequence
from enum import IntFlag

import numpy as np

from shaderbuild_gpusim.ir import BOOL, F32, F64, U8, U32, Data
from shaderbuild_gpusim.lanes import Frame
from shaderbuild_gpusim.machine import BindingError
from shaderbuild_gpusim.rays import intersect
from shaderbuild_gpusim.rays.structure import Part, Structure
from shaderbuild_gpusim.storage import Resource

NOTHING, TRIANGLE, PROCEDURAL = range(3)
ATTRIBUTE_BYTES = 32
_FRONT_FACE, _BACK_FACE = 254, 255
_PAIRS = 1 << 16  # of a ray and a primitive, tested at once

RAY = np.dtype(
    [
        *((name, U32) for name in ("scene", "flags", "mask")),
        ("world_origin", F32, 3),
        ("t_min", F32),
        ("world_direction", F32, 3),
    ],
    align=True,
)
HIT = np.dtype(
    [
        *((name, U32) for name in "status hit_kind instance_index instance_id hit_group".split()),
        *((name, U32) for name in ("geometry_index", "primitive_index", "attribute_size")),
        ("t_current", F32),
        ("barycentrics", F32, 2),
        *((name, F32, 3) for name in ("object_origin", "object_direction")),
        *((name, F32, 12) for name in ("object_to_world", "world_to_object")),
        ("attributes", U8, ATTRIBUTE_BYTES),
        ("front_face", BOOL),
        ("opaque", BOOL),
    ],
    align=True,
)


class Flag(IntFlag):
    FORCE_OPAQUE = 0x1
    FORCE_NON_OPAQUE = 0x2
    ACCEPT_FIRST_HIT = 0x4
    SKIP_CLOSEST_HIT = 0x8
    CULL_BACK_FACING = 0x10
    CULL_FRONT_FACING = 0x20
    CULL_OPAQUE = 0x40
    CULL_NON_OPAQUE = 0x80
    SKIP_TRIANGLES = 0x100
    SKIP_PROCEDURAL = 0x200


class Search:
    """Its arrays have an entry for each lane of a batch, and `lanes` are places in them."""

    def __init__(self, size: int, resources: Sequence[Resource | None]) -> None:
        self.ray = np.zeros(size, RAY)
        self.candidate = np.zeros(size, HIT)
        self.committed = np.zeros(size, HIT)
        self.running = np.zeros(size, bool)
        self._resources = resources
        self._next = np.zeros(size, np.int64)  # the primitive to try; -1 before the opaque ones

    def begin(self, frame: Frame, scene: Data, flags: Data, mask: Data, *ray: Data) -> None:
        """`ray` is the eight floats of a RayDesc."""
        lanes, floats = frame.lanes, np.stack([frame.spread(each) for each in ray], axis=1)
        given = (scene, flags, mask, floats[:, :3], floats[:, 3], floats[:, 4:7])
        for name, data in zip(RAY.names or (), given, strict=True):
            self.ray[name][lanes] = data
        self.committed[lanes] = np.zeros((), HIT)
        self.committed["t_current"][lanes] = floats[:, 7]
        self.running[lanes], self._next[lanes] = True, -1

    def proceed(self, lanes: Data) -> Data:
        """Gives the lanes that now have a candidate. The others are done."""
        lanes = lanes[self.running[lanes]]
        self.candidate["status"][lanes] = NOTHING
        scenes = self.ray["scene"][lanes]
        for handle in np.unique(scenes):
            scene = self._resources[handle]
            if isinstance(scene, Structure):
                self._commit_opaque(scene, lanes[(scenes == handle) & (self._next[lanes] < 0)])
                self._find_candidates(scene, lanes[(scenes == handle) & self.running[lanes]])
            elif scene is not None:
                name = getattr(scene, "name", "a sampler")
                raise BindingError(f"the shader traces rays through `{name}`, which is no scene")
        self.running[lanes] = self.candidate["status"][lanes] != NOTHING
        return lanes[self.running[lanes]]

    def commit(self, lanes: Data) -> None:
        self.committed[lanes] = self.candidate[lanes]
        self.running[lanes[self.has(lanes, Flag.ACCEPT_FIRST_HIT)]] = False

    def has(self, lanes: Data, flag: Flag) -> Data:
        return self.ray["flags"][lanes] & flag.value != 0

    def field(self, hits: Data, name: str) -> Data:
        """Of the ray or of `hits`, for every lane. It changes as the search goes on."""
        return (self.ray if name in (RAY.names or ()) else hits)[name]

    def read(self, hits: Data, name: str, component: int) -> Data:
        column = self.field(hits, name)
        return column[:, component] if column.ndim > 1 else column

    def _commit_opaque(self, scene: Structure, lanes: Data) -> None:
        self._next[lanes] = 0
        for part in scene.parts if len(lanes) else ():
            if part.has_triangles:
                able = self._seeing(part, lanes)
                for found in self._scan(part, able[self._opaque(part, able)], nearest=True):
                    self.committed[found] = self.candidate[found]
        self.candidate["status"][lanes] = NOTHING
        hit = self.committed["status"][lanes] != NOTHING
        self.running[lanes[hit & self.has(lanes, Flag.ACCEPT_FIRST_HIT)]] = False

    def _find_candidates(self, scene: Structure, lanes: Data) -> None:
        for part in scene.parts if len(lanes) else ():
            able = self._seeing(part, lanes[self._next[lanes] < part.first + len(part.points)])
            if part.has_triangles:
                able = able[~self._opaque(part, able)]
            for found in self._scan(part, able, nearest=False):
                self._next[found] = self.candidate["primitive_index"][found] + (part.first + 1)
            lanes = lanes[self.candidate["status"][lanes] == NOTHING]

    def _opaque(self, part: Part, lanes: Data) -> Data:
        usual = part.opaque & ~self.has(lanes, Flag.FORCE_NON_OPAQUE)
        return usual | self.has(lanes, Flag.FORCE_OPAQUE)

    def _seeing(self, part: Part, lanes: Data) -> Data:
        """The lanes whose masks and flags let them hit a part."""
        culls = (self.has(lanes, flag) for flag in (Flag.CULL_OPAQUE, Flag.CULL_NON_OPAQUE))
        hidden = np.where(self._opaque(part, lanes), *culls)
        skip = Flag.SKIP_TRIANGLES if part.has_triangles else Flag.SKIP_PROCEDURAL
        hidden |= self.has(lanes, skip) | (self.ray["mask"][lanes] & part.instance.mask == 0)
        return lanes[~hidden]

    def _scan(self, part: Part, lanes: Data, nearest: bool) -> Iterator[Data]:
        """Make the nearest or the next primitive a candidate. Yields the lanes that have one."""
        count = len(part.points)
        step = max(1, _PAIRS // max(1, count))
        for start in range(0, len(lanes) if count else 0, step):
            some = lanes[start : start + step]
            hits = self._hits(part, some, nearest)
            found = hits["status"] != NOTHING
            self.candidate[some[found]] = hits[found]
            yield some[found]

    def _hits(self, part: Part, lanes: Data, nearest: bool) -> Data:
        ray, hits, rows = self.ray[lanes], self._template(part, lanes), np.arange(len(lanes))
        origin, direction = (
            hits[name].astype(F64) for name in ("object_origin", "object_direction")
        )
        t_min, t_max = ray["t_min"][:, None], hits["t_current"][:, None]
        untried = part.first + np.arange(len(part.points)) >= self._next[lanes, None]
        if part.has_triangles:
            t, barycentrics, front = intersect.triangles(origin, direction, part.points)
            front ^= "front_counterclockwise" in part.instance.flags
            met = untried & (t_min < t) & (t < t_max)
            if "cull_disable" not in part.instance.flags:
                faces = (Flag.CULL_FRONT_FACING, Flag.CULL_BACK_FACING)
                met &= ~np.where(front, *(self.has(lanes, flag)[:, None] for flag in faces))
            chosen = np.where(met, t, np.inf).argmin(axis=1) if nearest else met.argmax(axis=1)
            hits["t_current"], hits["front_face"] = t[rows, chosen], front[rows, chosen]
            hits["hit_kind"] = np.where(hits["front_face"], _FRONT_FACE, _BACK_FACE)
            hits["barycentrics"] = weights = barycentrics[rows, chosen].astype(F32)
            hits["attributes"][:, :8], hits["attribute_size"] = weights.view(U8), 8
        else:
            enters, leaves = intersect.boxes(origin, direction, part.points)
            met = untried & (np.maximum(enters, t_min) <= np.minimum(leaves, t_max))
            met &= (enters < np.inf) & (leaves > -np.inf)
            chosen = met.argmax(axis=1)
        hits["primitive_index"] = chosen
        hits["status"] = met.any(axis=1) * (TRIANGLE if part.has_triangles else PROCEDURAL)
        return hits

    def _template(self, part: Part, lanes: Data) -> Data:
        """What a hit on any of a part's primitives holds."""
        hits, turn = np.zeros(len(lanes), HIT), part.world_to_object[:, :3].T
        for name, value in {
            "instance_index": part.instance_index,
            "instance_id": part.instance.id,
            "hit_group": part.instance.hit_group,
            "geometry_index": part.geometry_index,
            "t_current": self.committed["t_current"][lanes],
            "object_origin": self.ray["world_origin"][lanes] @ turn + part.world_to_object[:, 3],
            "object_direction": self.ray["world_direction"][lanes] @ turn,
            "object_to_world": part.object_to_world.ravel(),
            "world_to_object": part.world_to_object.ravel(),
            "opaque": self._opaque(part, lanes),
        }.items():
            hits[name] = value
        return hits
