"""The suite's acceleration structures and shader binding tables."""

import re
from typing import Any

import numpy as np

from shaderbuild_gpusim.conformance.suite import contents, numbers
from shaderbuild_gpusim.ir import F32, Data, Unsupported
from shaderbuild_gpusim.rays.schema import Geometry, HitGroup, Instance, Rays, Scene

Table = dict[str, Any]


def scenes(pipeline: Table, name: str) -> list[Scene]:
    """One for each descriptor."""
    structures = pipeline["AccelerationStructures"]
    buffers = {each["Name"]: contents(each)[0] for each in pipeline["Buffers"]}
    bottom = {each["Name"]: _geometries(each, buffers) for each in structures["BLAS"]}
    top = next(each for each in structures["TLAS"] if each["Name"] == name)
    lists = top["Instances"] if int(top.get("ArraySize", 1)) > 1 else [top["Instances"]]
    return [Scene([_instance(each, bottom[each["BLAS"]]) for each in given]) for given in lists]


def tables(pipeline: Table) -> Rays:
    binding_table = pipeline["ShaderBindingTable"]
    groups = {
        each["Name"]: HitGroup(
            *(each.get(key, "") for key in ("ClosestHit", "AnyHit", "Intersection"))
        )
        for each in pipeline.get("HitGroups", [])
    }
    miss, hit, callable = (
        [record["ShaderName"] for record in binding_table.get(key, [])]
        for key in ("Miss", "HitGroup", "Callable")
    )
    depth = int(pipeline["RayTracingPipelineConfig"]["MaxTraceRecursionDepth"])
    start = binding_table["RayGen"]["ShaderName"]
    return Rays(start, miss, [groups[name] for name in hit], callable, depth)


def _instance(given: Table, geometries: list[Geometry]) -> Instance:
    words = (name.removeprefix("Triangle") for name in given.get("InstanceFlags", []))
    flags: Any = [re.sub(r"\B(?=[A-Z])", "_", word).lower() for word in words]
    return Instance(
        geometries,
        numbers("Float32", given["Transform"]) if "Transform" in given else None,
        int(given.get("InstanceID", "0"), 0),
        int(given.get("InstanceMask", "255"), 0),
        int(given.get("InstanceContributionToHitGroupIndex", "0"), 0),
        flags,
    )


def _geometries(bottom: Table, buffers: dict[str, Data]) -> list[Geometry]:
    found = []
    for given in bottom.get("Triangles", []):
        if given["VertexFormat"] != "RGB32Float":
            raise Unsupported(f"the vertex format {given['VertexFormat']}")
        vertices, indices = _rows(given, "Vertex", buffers)[:, :3], None
        if "Transform" in given:
            matrix = numbers("Float32", given["Transform"]).reshape(3, 4)
            vertices = vertices @ matrix[:, :3].T + matrix[:, 3]
        if "IndexBuffer" in given:
            indices = buffers[given["IndexBuffer"]][: int(given["IndexCount"])]
        found.append(Geometry(vertices, indices, opaque=given.get("Opaque") != "false"))
    for given in bottom.get("AABBs", []):
        boxes = _rows(given, "AABB", buffers)[:, :6]
        found.append(Geometry(boxes=boxes, opaque=given.get("Opaque") != "false"))
    return found


def _rows(given: Table, kind: str, buffers: dict[str, Data]) -> Data:
    floats = np.asarray(buffers[given[f"{kind}Buffer"]]).view(F32)
    return floats.reshape(-1, int(given[f"{kind}Stride"]) // 4)[: int(given[f"{kind}Count"])]
