"""`shaderbuild trace` of rays. Expected values are worked out from the shaders and the scenes."""

import numpy as np
import pytest

from gpusim.projects import report, with_cases
from gpusim.test_case_files import npy
from harness import Project
from inspect_support import by_target, data, values
from rays.test_pipelines import CASE, LIBRARY, LINKED, PARTS, library
from rays.test_stages import HITS, INSTANCES


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    home = tmp_path_factory.mktemp("scene")
    return library(Project(home / "project", home / "cache"), CASE)


def traces(project, ray, case="NAME"):
    found = by_target(project, "-k", case, "--ray", ray)
    assert [*found] == ["dxil", "spirv"]
    return found.values()


def at(trace, line, kind="variable"):
    return values(trace, line, kind, "lib.hlsl")


def visited(trace):
    """The shaders in which the steps are, each time that control passes to another."""
    calls = [step["call"] for step in trace["steps"]]
    changes = (call for call, last in zip(calls, [None, *calls], strict=False) if call != last)
    return " ".join(trace["calls"][call]["shader"] for call in changes)


def test_a_ray_that_bounces_twice_and_calls(scene):
    for trace in traces(scene, "2"):
        assert visited(trace) == (
            "start mirror mirror surface mirror twice mirror mirror twice mirror start"
        )
        assert [call["depth"] for call in trace["calls"]] == [0, 1, 2, 3, 2, 1]
        assert at(trace, 18, "read") == [("Colours[1][0]", 50)]
        assert at(trace, 19) == [("p.value.x", 50), ("p.value.y", 2), ("p.value.z", 0.25)]
        assert at(trace, 24) == [("n.x", 100), ("n.x", 200)]
        assert ("p.value.x", 200) in at(trace, 11)
        assert ("Out[2].x", 200) in at(trace, 12, "write")
        # The closest-hit shader's payload has a count, and as yet no value.
        assert dict(at(trace, 17)) == {
            "p.count": 0,
            "a.barycentrics.x": 0.25,
            "a.barycentrics.y": 0.25,
        }
        lanes = {step["call"]: step["lanes"] for step in trace["steps"]}
        assert (lanes[0], lanes[1], lanes[2]) == ([0, 1, 2, 3, 4, 5], [1, 2], [2])
        assert trace["notes"] == []


def test_an_intersection_shader_hears_the_any_hit_shaders_verdicts(scene):
    for trace in traces(scene, "4,0,0"):
        assert visited(trace).startswith("start ball skin ball skin ball skin ball shiny")
        # Beyond TMax, ignored, and accepted.
        assert [at(trace, line) for line in (34, 35, 36)] == [
            [("s.normal.y", y)] for y in (0, 0, 4)
        ]
        assert at(trace, 40) == [("p.count", 2), ("p.count", 2 + 3), ("p.count", 2 + 3 + 4)]
        assert at(trace, 44) == [("p.value.x", 4), ("p.value.y", 5), ("p.value.z", 34)]
        assert [call["t_current"] for call in trace["calls"][1:]] == [100, 4, 6, 5, 5]


def test_a_miss_as_text(scene):
    text = scene.run("trace", "-k", "NAME", "--ray", "5").stdout
    assert text.count("== miss `sky`, depth 1\n   world_origin = (51, 1, 0), world_dir") == 2
    assert text.count("p.value.xyz = (-1.0, 100.0, 6.0)\n") == 4  # there, and back at TraceRay
    assert text.count("== back in raygeneration `start`") == 2


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--ray", "0,0,1", "--target", "dxil"], "no ray 0,0,1: it dispatches 6 x 1 x 1 rays"),
        (["--thread", "0"], "runs library shaders: use --ray"),
    ],
)
def test_bad_usage(scene, args, message):
    assert message in scene.run("trace", "-k", "NAME", *args, status=2).stderr


def test_accesses_name_the_ray_stage(scene):
    for found in by_target(scene, "-k", "NAME", "--accesses", key="accesses").values():
        uses = {
            (d["name"], d["index"]): [
                (u["kind"], u["stage"], u["line"], u["count"]) for u in d["uses"]
            ]
            for d in found["descriptors"]
        }
        assert uses["Colours", 1] == [("read", "closesthit", 18, 3)]
        assert sorted(uses["Scene", None]) == [
            ("searched", "closesthit", 22, 3),
            ("searched", "raygeneration", 11, 6),
        ]


def test_targets_that_part_in_a_callable_shader(project):
    odd = "#ifdef __spirv__\n#define BY 3\n#else\n#define BY 2\n#endif\n"
    library(project, CASE, odd + LIBRARY.replace("n.x *= 2", "n.x *= BY"))
    (found,) = report(project, status=1).diagnostics
    assert (found["code"], found["file"], found["line"]) == ("target-mismatch", "lib.hlsl", 51)
    assert "`n.x` of ray 2,0,0, which is 100.0 in DXIL and 150.0 in SPIR-V" in found["message"]
    assert data(project, "-k", "NAME", "--compare", "--ray", "1", status=1)["parting"]["line"] == 51


def test_a_ray_crosses_libraries(project):
    library(project, LINKED.partition("expect")[0]).write(PARTS)
    project.write({"boxes.npy": npy(np.array([[0, 0, 1, 20, 10, 8], [50, 80, 1, 100, 90, 8]]))})
    for trace in traces(project, "60,85", "linked"):
        seen = [(s["file"], v["name"], v["value"]) for s in trace["steps"] for v in s["values"]]
        assert seen.count(("hit.hlsl", "Tint[1]", 4)) == 2
        assert ("hit.hlsl", "p.colour.y", 25) in seen
        assert ("start.hlsl", "Image[60, 85].z", 16) in seen


def test_a_ray_query_that_is_passed_to_a_function(project):
    shader = f"""{HITS}
        RaytracingAccelerationStructure Scene : register(t0);
        RWStructuredBuffer<float> Out : register(u0);
        float distanceOf(RayQuery<0> found) {{ return found.CommittedRayT(); }}
        void finish(inout RayQuery<0> search) {{ while (search.Proceed()) {{}} }}
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) {{
          RayQuery<0> q;
          RayDesc ray = {{ float3(i, 1, -2), 0, float3(0, 0, 1), 9 }};
          q.TraceRayInline(Scene, 0, 255, ray);
          finish(q);
          float t = distanceOf(q);
          bool far = hits(Scene, 2 * i);
          Out[i] = t + far;
        }}"""
    with_cases(
        project, {"a": shader}, {"a": f"bind.Scene.instances = {INSTANCES}\nbind.Out.count = 2"}
    )
    for trace in by_target(project, "-k", "a", "--thread", "1").values():
        seen = [(v["name"], v["value"]) for step in trace["steps"] for v in step["values"]]
        assert {("t", 3), ("far", False), ("Out[1]", 3)} <= set(seen)
        assert seen.count(("Scene", None)) == 2


@pytest.mark.parametrize("flags", ["", ', "-Zpr"'])
def test_a_matrix_in_a_payload(project, flags):
    source = """
        struct Payload { float a; float2x3 m; };
        RaytracingAccelerationStructure Scene : register(t0);
        RWStructuredBuffer<float> Out : register(u0);
        [shader("miss")] void sky(inout Payload p) {
          p.m[0][1] = 7;
        }
        [shader("raygeneration")] void start() {
          Payload p = { 0, float2x3(1, 2, 3, 4, 5, 6) };
          TraceRay(Scene, 0, 255, 0, 0, 0, (RayDesc)1, p);
          Out[0] = p.m[0][1];
        }"""
    case = '[[case]]\nname = "NAME"\nsource = "lib.hlsl"\nrays.miss = ["sky"]\n'
    library(project, case + "bind.Scene.instances = []\nbind.Out.count = 1", source, flags)
    cells = [f"p.m[{row}][{column}]" for row in range(2) for column in range(3)]
    for trace in traces(project, "0"):
        inside = [v for step in trace["steps"] if step["call"] == 1 for v in step["values"]]
        assert [v["value"] for v in inside if v["name"] == "p.m[0][1]"] == [2, 7]
        assert [dict(at(trace, 8))[cell] for cell in cells] == [1, 2, 3, 4, 5, 6]
        assert [dict(at(trace, 9))[cell] for cell in cells] == [1, 7, 3, 4, 5, 6]
