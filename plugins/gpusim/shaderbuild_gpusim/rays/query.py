"""RayQuery, in any stage, and its spelling in each format."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from shaderbuild_backend_spirv.module import Instruction
from shaderbuild_gpusim.builder import ZERO, Builder
from shaderbuild_gpusim.ir import BOOL, Data, Type, Unsupported, Value
from shaderbuild_gpusim.lanes import Batch, Frame
from shaderbuild_gpusim.rays.search import HIT, PROCEDURAL, RAY, TRIANGLE, Search
from shaderbuild_gpusim.spirv.context import Context

_TYPES = {name: record[name].base for record in (RAY, HIT) for name in record.names or ()}

# By DXIL opcode, then by what follows `OpRayQueryGet`.
_CANDIDATE, _COMMITTED = (
    {
        opcodes[side]: name
        for name, opcodes in {
            "status": (185, 184),
            "object_to_world": (186, 188),
            "world_to_object": (187, 189),
            "front_face": (191, 192),
            "barycentrics": (193, 194),
            "t_current": (199, 200),
            "instance_index": (201, 207),
            "instance_id": (202, 208),
            "geometry_index": (203, 209),
            "primitive_index": (204, 210),
            "object_origin": (205, 211),
            "object_direction": (206, 212),
            "hit_group": (214, 215),
        }.items()
    }
    for side in range(2)
)
_CANDIDATE |= {195: "flags", 196: "world_origin", 197: "world_direction", 198: "t_min"}
_GETTERS = {
    "RayTMin": "t_min",
    "RayFlags": "flags",
    "WorldRayOrigin": "world_origin",
    "WorldRayDirection": "world_direction",
    "IntersectionType": "status",
    "IntersectionT": "t_current",
    "IntersectionInstanceCustomIndex": "instance_id",
    "IntersectionInstanceId": "instance_index",
    "IntersectionInstanceShaderBindingTableRecordOffset": "hit_group",
    "IntersectionGeometryIndex": "geometry_index",
    "IntersectionPrimitiveIndex": "primitive_index",
    "IntersectionBarycentrics": "barycentrics",
    "IntersectionFrontFace": "front_face",
    "IntersectionCandidateAABBOpaque": "opaque",
    "IntersectionObjectRayOrigin": "object_origin",
    "IntersectionObjectRayDirection": "object_direction",
    "IntersectionObjectToWorld": "object_to_world",
    "IntersectionWorldToObject": "world_to_object",
}


def dxil_component(axes: Sequence[Value]) -> int:
    """From nothing, an axis, or a matrix's row and column."""
    if any(axis.constant is None for axis in axes):
        raise Unsupported("a ray's value at an index that varies")
    return sum(int(axis.constant) * step for axis, step in zip(axes[::-1], (1, 4), strict=False))


def spirv_components(count: int) -> Sequence[int]:
    """A matrix goes column by column."""
    return [n % 3 * 4 + n // 3 for n in range(12)] if count == 12 else range(count)


class Query:
    """One RayQuery variable. Its methods write IR."""

    def __init__(self, builder: Builder, flags: Value = ZERO) -> None:
        self._builder = builder
        self._flags = flags  # the template's, which only DXIL keeps apart
        self._searches: WeakKeyDictionary[Batch, Search] = WeakKeyDictionary()

    def begin(self, scene: Value, flags: Value, *rest: Value) -> None:
        self._emit(Search.begin, [], scene, self._builder.op("or", flags, self._flags), *rest)

    def proceed(self) -> Value:
        return self._emit(_proceed, [BOOL])[0]

    def abort(self) -> None:
        self._emit(_abort, [])

    def commit(self, *distance: Value) -> None:
        """A procedural hit comes with its distance."""
        self._emit(_commit, [], *distance)

    def get(self, name: str, committed: bool, component: int = 0) -> Value:
        (value,) = self._emit(partial(_get, name, committed, component), [_TYPES[name]])
        # Candidates are numbered from 0, as one is never nothing.
        return self._builder.op("sub", value, 1) if name == "status" and not committed else value

    def _emit(
        self, action: Callable[..., Any], types: Sequence[Type], *args: Value
    ) -> tuple[Value, ...]:
        def run(frame: Frame, *data: Data) -> Any:
            if frame.batch not in self._searches:
                self._searches[frame.batch] = Search(frame.batch.size, frame.machine.resources)
            return action(self._searches[frame.batch], frame, *data)

        return self._builder.emit("ray", types, *args, detail=run)


def _proceed(search: Search, frame: Frame) -> list[Data]:
    return [np.isin(frame.lanes, search.proceed(frame.lanes))]


def _abort(search: Search, frame: Frame) -> None:
    search.running[frame.lanes] = False


def _commit(search: Search, frame: Frame, *distance: Data) -> None:
    fits = search.candidate["status"][frame.lanes] == (PROCEDURAL if distance else TRIANGLE)
    search.commit(frame.lanes[fits])
    for each in distance:
        search.committed["t_current"][frame.lanes[fits]] = frame.spread(each)[fits]


def _get(name: str, committed: bool, component: int, search: Search, frame: Frame) -> list[Data]:
    hits = search.committed if committed else search.candidate
    return [search.read(hits, name, component)[frame.lanes]]


def _declared(query: object) -> Query:
    if not isinstance(query, Query):
        raise Unsupported("a choice between ray queries")
    return query


def from_dxil(builder: Builder, number: Value, query: Any, *args: Any) -> Any:
    if (opcode := int(number.constant)) == 178:
        return Query(builder, query)
    query = _declared(query)
    match opcode:
        case 179:
            return query.begin(args[0].value, *args[1:])
        case 180:
            return query.proceed()
        case 181:
            return query.abort()
        case 182 | 183:
            return query.commit(*args)
        case 190:
            return builder.op("not", query.get("opaque", False))
    if not (name := _COMMITTED.get(opcode) or _CANDIDATE.get(opcode)):
        raise Unsupported(f"the DXIL ray query operation {opcode}")
    return query.get(name, opcode in _COMMITTED, dxil_component(args))


def from_spirv(c: Context, item: Instruction) -> Any:
    if item.op == "OpVariable":
        return Query(c.builder)
    query = _declared(c.values[item.operands[0]])
    args = [value for arg in c.args(item, 1) for value in arg]
    name = item.op.removeprefix("OpRayQuery").removesuffix("KHR")
    match name:
        case "Initialize":
            return query.begin(*args)
        case "Proceed":
            return [query.proceed()]
        case "Terminate":
            return query.abort()
        case "ConfirmIntersection" | "GenerateIntersection":
            return query.commit(*args)
    if not (field := _GETTERS.get(name.removeprefix("Get"))):
        raise Unsupported(f"the SPIR-V instruction {item.op}")
    components = spirv_components(len(c.types.scalars(item.type)))
    return [query.get(field, bool(args and args[0].constant), each) for each in components]
