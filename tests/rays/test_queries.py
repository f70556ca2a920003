"""RayQuery. Expected values are worked out by hand from the DXR specification."""

import numpy as np
import pytest

from gpusim.support import builds, run, shader, targets, uints, zeros
from shaderbuild_gpusim.api import BindingError, Geometry, Instance, Scene

HEAD = """
    RaytracingAccelerationStructure Scene : register(t0);
    RWStructuredBuffer<float> Out : register(u0);
"""


def facing(z):
    """Clockwise, and so a front face, for a ray along +z. Its barycentrics are (y, x) / 4."""
    return [0, 0, z, 0, 4, z, 4, 0, z]


def floats(count):
    return zeros(count, np.float32)


@builds
def test_every_value_of_a_candidate_and_a_committed_hit(target):
    text = f"""{HEAD}
        static uint n = 0;
        void put(float x) {{ Out[n++] = x; }}
        void put3(float3 v) {{ put(v.x); put(v.y); put(v.z); }}
        #define ALL(W) put(q.W##InstanceIndex()); put(q.W##InstanceID()); put(q.W##GeometryIndex()); \\
          put(q.W##PrimitiveIndex()); put(q.W##InstanceContributionToHitGroupIndex()); \\
          put3(float3(q.W##TriangleBarycentrics(), q.W##TriangleFrontFace())); \\
          put3(q.W##ObjectRayOrigin()); put3(q.W##ObjectRayDirection()); \\
          put3(q.W##ObjectToWorld3x4()[0].xyw); put3(q.W##WorldToObject4x3()[3]);
        [numthreads(1, 1, 1)] void main() {{
          RayQuery<RAY_FLAG_SKIP_PROCEDURAL_PRIMITIVES> q;
          RayDesc ray = {{ float3(12, 2, 0), 0.5, float3(0, 0, 2), 100 }};
          q.TraceRayInline(Scene, RAY_FLAG_FORCE_NON_OPAQUE, 1, ray);
          while (q.Proceed()) {{
            put(q.CandidateType()); put(q.CandidateTriangleRayT()); ALL(Candidate)
            q.CommitNonOpaqueTriangleHit();
          }}
          put(q.CommittedStatus()); put(q.CommittedRayT()); ALL(Committed)
          put(q.RayFlags()); put(q.RayTMin()); put3(q.WorldRayOrigin()); put3(q.WorldRayDirection());
        }}"""
    moved = [[2, 0, 0, 10], [0, 1, 0, 0], [0, 0, 4, 2]]
    geometries = [Geometry(boxes=[-9] * 3 + [9] * 3), Geometry([facing(-5)] * 3 + [facing(1)])]
    hidden = Instance(geometries, moved, mask=2)
    scene = Scene([hidden, hidden, Instance(geometries, moved, id=7, hit_group=9)])
    hit = [3, 2, 7, 1, 3, 9, 0.5, 0.25, 1, 1, 2, -0.5, 0, 0, 0.5, 2, 0, 10, -5, 0, -0.5]
    wanted = [0, *hit, 1, *hit, 0x202, 0.5, 12, 2, 0, 0, 0, 2]
    assert run(text, target, Scene=scene, Out=floats(52))["Out"].tolist() == wanted


FLAGGED = f"""{HEAD}
    StructuredBuffer<uint> Flags : register(t1);
    [numthreads(1, 1, 1)] void main(uint i : SV_DispatchThreadID) {{
      RayQuery<0> q;
      RayDesc ray = {{ float3(1, 1, 0), 0, float3(0, 0, 1), 9 }};
      q.TraceRayInline(Scene, Flags[i], 255, ray);
      float seen = 0;
      while (q.Proceed()) {{
        seen += 100;
        if (q.CandidateType() == CANDIDATE_PROCEDURAL_PRIMITIVE)
          q.CommitProceduralPrimitiveHit(q.CandidateProceduralPrimitiveNonOpaque() ? 1.25 : 1.5);
        else if (q.CandidateTriangleRayT() > 3.5) q.Abort();
        else q.CommitNonOpaqueTriangleHit();
      }}
      Out[i] = seen + 10 * q.CommittedStatus() + q.CommittedRayT();
    }}"""
BACK = [0, 0, 3, 4, 0, 3, 0, 4, 3]
BOX = [0, 0, 1, 2, 2, 2]


@targets
@pytest.mark.parametrize(
    ("geometries", "flags", "wanted"),
    [
        ([Geometry([facing(5), BACK])], [], {0: 13, 0x10: 15, 0x20: 13, 0x40: 9, 0x100: 9}),
        ([Geometry([facing(5), BACK])], ["front_counterclockwise"], {0x10: 13, 0x20: 15}),
        ([Geometry([facing(5), BACK])], ["cull_disable"], {0x10: 13}),
        ([Geometry(BACK, opaque=False)], [], {0: 113, 1: 13, 0x80: 9}),
        ([Geometry(BACK, opaque=False)], ["force_opaque"], {0: 13, 2: 113}),
        ([Geometry([BACK, facing(2)])], ["force_non_opaque"], {0: 212, 4: 113}),
        ([Geometry([facing(4), facing(2)], opaque=False)], [], {0: 109}),
        ([Geometry([facing(0), facing(9)])], [], {0: 9}),
        ([Geometry(boxes=[[5, 5, 5, 6, 6, 6], BOX])], [], {0: 121.5, 2: 121.25, 0x200: 9}),
        ([Geometry(boxes=BOX), Geometry(facing(0.5))], [], {0: 10.5}),
    ],
)
def test_flags_and_the_ends_of_a_ray(target, geometries, flags, wanted):
    """A result's digits are the candidates, the status and the distance."""
    bind = {"Scene": Scene([Instance(geometries, flags=flags)]), "Flags": uints(*wanted)}
    found = run(FLAGGED, target, [len(wanted)], Out=floats(len(wanted)), **bind)
    assert found["Out"].tolist() == list(wanted.values())


@targets
def test_a_ray_through_a_shared_edge_or_vertex_hits_once(target):
    text = f"""{HEAD}
        [numthreads(7, 7, 1)] void main(uint2 id : SV_GroupThreadID, uint i : SV_GroupIndex) {{
          RayQuery<RAY_FLAG_FORCE_NON_OPAQUE> q;
          RayDesc ray = {{ float3(id + 1, 0), 0, float3(0, 0, 1), 9 }};
          q.TraceRayInline(Scene, 0, 255, ray);
          while (q.Proceed()) Out[i] += 1;
        }}"""
    vertices = [[4, 4, 1], [0, 0, 1], [8, 0, 1], [8, 8, 1], [0, 8, 1]]
    fan = Geometry(vertices, [0, 1, 2, 0, 2, 3, 0, 3, 4, 0, 4, 1])
    found = run(text, target, Scene=Scene([Instance([fan])]), Out=floats(49))
    assert found["Out"].tolist() == [1] * 49


@targets
def test_a_ray_that_is_partly_unset_is_reported(target):
    text = f"""{HEAD}
        [numthreads(1, 1, 1)] void main() {{
          RayQuery<0> q;
          RayDesc ray;
          ray.Origin = 0; ray.Direction = 1; ray.TMax = 9;
          if (Out[0] > 0) ray.TMin = Out[0];
          q.TraceRayInline(Scene, 0, 255, ray);
          Out[0] = q.Proceed();
        }}"""
    result = shader(text, f"{target} -Od").dispatch([1], {"Scene": Scene([]), "Out": floats(1)})
    (found,) = result.findings
    assert found.code == "uninitialized-read" and "describes a ray" in found.message


@pytest.mark.parametrize(
    ("instance", "cause"),
    [
        (Instance([Geometry()]), r"Scene.instances\[0\].geometries\[0\] needs either"),
        (Instance([Geometry([1, 2, 3])]), "3 values, which is not a multiple of 9"),
        (Instance([Geometry(BACK, [0, 1, 3])]), "has 3, but there are 3 vertices"),
        (Instance([Geometry(boxes=BOX[::-1])]), "least corner first"),
        (Instance([], [1, 0, 0]), "three rows of four"),
        (Instance([], [0] * 12), "has no inverse"),
        (Instance([Geometry(np.zeros((100_001, 9)))]), "more than 100,000 primitives"),
    ],
)
def test_bad_scenes_are_refused(instance, cause):
    with pytest.raises(BindingError, match=cause):
        run(FLAGGED, "spirv", Scene=Scene([instance]), Flags=uints(0), Out=floats(1))
