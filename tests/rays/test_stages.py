"""Ray queries outside a plain compute shader, through the command."""

import re
from pathlib import Path

from gpusim.projects import report, with_cases
from graphics.test_cases import ramp
from rays.test_pipelines import library

HITS = """
    bool hits(RaytracingAccelerationStructure scene, float2 at) {
      RayQuery<RAY_FLAG_ACCEPT_FIRST_HIT_AND_END_SEARCH> q;
      RayDesc ray = { float3(at, 0), 0, float3(0, 0, 1), 9 };
      q.TraceRayInline(scene, 0, 255, ray);
      q.Proceed();
      return q.CommittedStatus() == COMMITTED_TRIANGLE_HIT;
    }
"""
INSTANCES = "[{ geometries = [{ triangles = [0,0,1, 0,2.5,1, 2.5,0,1] }] }]"


def test_a_pixel_shader_casts_shadows(project):
    pixel = f"""{HITS}
        RaytracingAccelerationStructure Scene : register(t0);
        RWStructuredBuffer<uint> Shadow : register(u1);
        float4 main(float4 at : SV_Position) : SV_Target {{
          Shadow[4 * uint(at.y) + uint(at.x)] = hits(Scene, at.xy);
          return 0;
        }}"""
    case = f"""
bind.Scene.instances = {INSTANCES}
bind.Shadow.count = 8
expect.Shadow.data = [1, 1, 0, 0, 1, 0, 0, 0]
"""
    assert [each["status"] for each in report(ramp(project, case, pixel)).cases] == ["passed"]


def test_lanes_choose_scenes_from_an_array(project):
    shader = f"""{HITS}
        RaytracingAccelerationStructure Scenes[2] : register(t0);
        RWStructuredBuffer<uint> Out : register(u0);
        [numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex) {{
          Out[i] = hits(Scenes[NonUniformResourceIndex(i % 2)], 1);
        }}"""
    keys = f"""
        bind.Scenes = [{{ instances = [] }}, {{ instances = {INSTANCES} }}]
        bind.Out.count = 4
        expect.Out.data = [0, 1, 0, 1]"""
    (case,) = report(with_cases(project, {"a": shader}, {"a": keys})).cases
    assert (case["status"], case["diagnostics"]) == ("passed", [])


def test_the_manuals_case_passes_with_a_query_in_a_hit_shader(project):
    source = f"""{HITS}
        RaytracingAccelerationStructure Scene : register(t0);
        RWStructuredBuffer<uint> Out : register(u0);
        struct Payload {{ uint seen; }};
        [shader("raygeneration")] void start() {{
          uint x = DispatchRaysIndex().x;
          RayDesc ray = {{ float3(1 + 9 * x, 1, 0), 0, float3(0, 0, 1), 9 }};
          Payload p;
          TraceRay(Scene, 0, 255, 0, 0, 0, ray, p);
          Out[x] = p.seen;
        }}
        [shader("miss")] void sky(inout Payload p) {{ p.seen = 0; }}
        [shader("closesthit")] void surface(inout Payload p, BuiltInTriangleIntersectionAttributes a) {{
          p.seen = hits(Scene, WorldRayOrigin().xy + 0.5);
        }}"""
    manual = (Path(__file__).parents[2] / "docs" / "rays.md").read_text(encoding="utf-8")
    text = re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1].replace("shadow.hlsl", "lib.hlsl")
    (case,) = report(library(project, text, source)).cases
    assert (case["status"], case["diagnostics"]) == ("passed", [])
