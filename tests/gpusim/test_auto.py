import pytest

from gpusim.projects import MANIFEST, codes, report, with_cases
from gpusim.support import CASES
from harness import Project

TEMPLATE = """
    StructuredBuffer<uint> In : register(t0);
    Texture2D<float> Pictures[4] : register(t1);
    RWStructuredBuffer<uint> Out : register(u0);
    cbuffer Settings : register(b0) {{ uint4 weights[2]; uint count, mode; }};
    RaytracingAccelerationStructure Scene : register(t5);
    groupshared uint lds[64];
    #define CAST RayQuery<0> q; RayDesc ray = {{ float3(i, 0, 0), 0, float3(0, 0, 1), 1e4 }}; \\
      q.TraceRayInline(Scene, 0, 255, ray);
    #define SYNC GroupMemoryBarrierWithGroupSync();
    [numthreads(64, 1, 1)] void main(uint id : SV_DispatchThreadID, uint i : SV_GroupIndex) {{
      {}
    }}"""
FAULTS = {
    "race": ("data-race", "lds[i] = In[id]; Out[id] = lds[63 - i];"),
    "guarded_race": ("data-race", "if (id < count) Out[id / 2] = id;"),
    "bounds": ("out-of-bounds", "lds[i + 1] = In[id]; SYNC Out[id] = lds[1];"),
    "descriptor": ("out-of-bounds", "Out[id] = Pictures[NonUniformResourceIndex(i % 5)].Load(0);"),
    "unwritten": ("uninitialized-read", "if (i < 60) lds[i] = In[id]; SYNC Out[id] = lds[63 - i];"),
    "constants": ("out-of-bounds", "Out[id] = weights[i % 3].x;"),
    "barrier": ("divergent-barrier", "if (i < 32) SYNC Out[id] = 1;"),
    "index": ("non-uniform-index", "Out[id] = Pictures[i % 4].Load(0);"),
    "on_a_hit": (
        "out-of-bounds",
        "CAST while (q.Proceed()) q.CommitNonOpaqueTriangleHit();"
        "if (q.CommittedStatus()) lds[i + 64] = 1; SYNC if (count == 99999) Out[id] = lds[0];",
    ),
    "endless": (
        "step-limit",
        "uint x = 1, n = 0; for (; x != 78; ++n) x = x * x + 2 * n; Out[id] = n;",
    ),
}
# Each goes wrong on some input, and is right on the input that it was written for.
NEEDS_VALID_INPUT = {
    "scatter": "Out[In[id]] = id;",
    "gather": "lds[i] = id; SYNC Out[id] = lds[In[id]];",
    "permute": "lds[In[id]] = id; SYNC Out[id] = lds[i];",
    "whole_groups": "if (id >= count) return; lds[i] = id; SYNC Out[id] = lds[0];",
    "enough": "if (i < count) lds[i] = 1; SYNC Out[id] = lds[63];",
    "few": "for (uint n = 0; n < count && !i; ++n) lds[n] = n; SYNC Out[id] = count ? lds[0] : 0;",
    "one_winner": "if (In[id] > count) Out[0] = id;",
    "modes": "uint x; if (mode == 70) x = In[1]; else if (mode == 90) x = In[2]; Out[id] = x;",
    "same_material": "Out[id] = Pictures[In[id]].Load(0);",
    "linked_list": "for (uint n = In[id]; n != 99999; n = In[n]) Out[id] += 1;",
    "big_buffer": "Out[id + 1000000] = 1;",
    "chosen_constant": "Out[id] = weights[mode].x;",
    "one_group": "Out[i] = id;",
    "one_ray_hits": "CAST q.Proceed(); if (q.CommittedStatus()) Out[0] = id;",
    "own_primitive": "CAST q.Proceed(); Out[q.CommittedPrimitiveIndex()] = id;",
    "long": "for (uint n = 0; n < 9000; ++n) Out[id] = Out[id] * 3 + n;",
}
WRONG_CODE = ["abs_unsigned", "cbuffer_1x1_matrix", "inout_alias", "raw_store_16bit"]


@pytest.fixture(scope="module")
def explored(tmp_path_factory):
    home = tmp_path_factory.mktemp("auto")
    bodies = {name: body for name, (_, body) in FAULTS.items()} | NEEDS_VALID_INPUT
    for name, sync in (("heap", "SYNC"), ("heap_race", "")):
        bodies[name] = f"""
            #ifndef __spirv__
            StructuredBuffer<uint> materials = ResourceDescriptorHeap[count];
            Texture3D<float2> volume = ResourceDescriptorHeap[materials[0]];
            SamplerState filter = SamplerDescriptorHeap[mode];
            RWBuffer<int> result = ResourceDescriptorHeap[1];
            if (any(volume.SampleLevel(filter, 0.5, 0))) {{
              lds[i] = id; {sync} result[id] = lds[63 - i];
            }}
            #endif"""
    bodies["overwrite"] = (
        "lds[i] = id; SYNC uint x = lds[63 - i]; lds[i] = x; SYNC Out[id] = lds[0];"
    )
    project = Project(home / "project", home / "cache").write({"shaderbuild.toml": MANIFEST})
    project.write({f"{name}.hlsl": TEMPLATE.format(body) for name, body in bodies.items()})
    project.write({f"{name}.hlsl": (CASES / f"{name}.hlsl").read_bytes() for name in WRONG_CODE})
    found = report(project, "--auto", status=1)
    return project, {case["file"].removesuffix(".hlsl"): case for case in found.cases}


def kinds(case):
    return {(each["code"], each["severity"]) for each in case["diagnostics"]}


@pytest.mark.parametrize("name", FAULTS)
def test_faults_in_the_code_are_found(explored, name):
    assert kinds(explored[1][name]) == {(FAULTS[name][0], "error")}


@pytest.mark.parametrize("name", NEEDS_VALID_INPUT)
def test_faults_of_the_made_up_input_are_not(explored, name):
    case = explored[1][name]
    assert (case["status"], case["diagnostics"], case["reproduction"]) == ("passed", [], None)


def test_wrong_code_is_found(explored):
    assert [explored[1][name]["status"] for name in WRONG_CODE] == ["failed"] * 4


def test_a_write_after_a_read_is_only_a_warning(explored):
    assert kinds(explored[1]["overwrite"]) == {("data-race", "warning")}


def test_heaps_are_filled_with_what_the_shader_takes_from_them(explored):
    assert (explored[1]["heap"]["status"], kinds(explored[1]["heap"])) == ("passed", set())
    assert ("data-race", "error") in kinds(explored[1]["heap_race"])


def test_each_finding_comes_with_a_case_that_shows_it(explored):
    project, cases = explored
    (project.root / cases.pop("endless")["reproduction"]).unlink()  # it takes seconds
    again = report(project, "--cases", "build/auto/*.test.toml", status=1)
    for case in (case for case in cases.values() if case["status"] == "failed"):
        repeated = [
            d for c in again.cases if c["file"] == case["reproduction"] for d in c["diagnostics"]
        ]
        places = {(each["code"], each["line"]) for each in case["diagnostics"]}
        assert places <= {(each["code"], each["line"]) for each in repeated}


def test_bindless_arrays_that_share_a_binding_are_run_as_dxil(project):
    shader = """
        [[vk::binding(0, 1)]] Texture2D<float> Flat[] : register(t0, space1);
        [[vk::binding(0, 1)]] Texture3D<float> Deep[] : register(t0, space2);
        RWStructuredBuffer<float> Out : register(u0);
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) {
          Out[0] = i + Flat[0].Load(0) + Deep[1].Load(0);
        }"""
    found = report(with_cases(project, {"a": shader}, {}), "--auto", status=1)
    assert ("data-race", "dxil") in codes(found.diagnostics)
    again = report(project, "--cases", "build/auto/*.test.toml", status=1)
    assert ("data-race", "dxil") in codes(again.diagnostics)


def test_both_targets_get_the_same_texels_for_halves(project):
    shader = """
        #ifdef __spirv__
        #define half4 float4
        #endif
        RWBuffer<half4> Out : register(u0);
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) { Out[i] = half(i); }"""
    (case,) = report(with_cases(project, {"a": shader}, {}), "--auto").cases
    assert case["status"] == "passed"


def test_an_increment_that_loses_updates_is_an_error(project):
    shader = """
        RWStructuredBuffer<uint> Bins : register(u0);
        [numthreads(64, 1, 1)] void main(uint i : SV_GroupIndex) { Bins[i % 4]++; }"""
    (found,) = report(with_cases(project, {"a": shader}, {}), "--auto", status=1).diagnostics
    assert (found["code"], found["severity"], found["target"]) == ("data-race", "error", None)


def test_both_targets_get_the_same_push_and_specialization_constants(project):
    shader = """
        struct Light { float2x2 turn; int id; };
        struct Pass { uint row; Light lights[2]; };
        [[vk::push_constant]] Pass pass;
        [[vk::constant_id(0)]] const uint Step = 3;
        Light loose[2];
        RWStructuredBuffer<uint> Out : register(u0);
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) {
          Out[i] = Step + pass.row + pass.lights[i].id + asuint(loose[i].turn[0][1]);
        }"""
    (case,) = report(with_cases(project, {"a": shader}, {}), "--auto").cases
    assert case["status"] == "passed"
