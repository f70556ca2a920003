import subprocess

import pytest

from reflect.shaders import both_targets, case, compute, reflection
from shaderbuild_reflect.model import Mesh
from shaderbuild_reflect.read import reflect

PIXEL = """
struct In {
  float4 position : SV_Position;
  nointerpolation uint id : Id;
  centroid float2 uv[2] : TEXCOORD3;
  noperspective sample float3 normal : NORMAL;
};
float4 main(In v) : SV_Target1 { return v.position + v.id + v.uv[1].x + v.normal.x; }
"""


@both_targets
def test_inputs_and_outputs(target):
    (entry,) = reflection(PIXEL, target, "ps_6_0").entry_points
    position, *others = entry.inputs
    assert (position.semantic, bool(position.system_value)) == ("SV_POSITION0", True)
    assert [(v.semantic, v.type, v.components, v.rows) for v in others] == [
        ("ID0", "uint32", 1, 1),
        ("TEXCOORD3", "float32", 2, 2),
        ("NORMAL0", "float32", 3, 1),
    ]
    assert [(v.interpolation, v.sampling) for v in others] == [
        ("flat", "center"),
        ("linear", "centroid"),
        ("noperspective", "sample"),
    ]
    assert [v.location for v in others] == ([1, 2, 4] if target == "dxil" else [0, 1, 3])
    assert [(v.semantic, v.location) for v in entry.outputs] == [("SV_TARGET1", 1)]


def test_an_array_of_structs_interleaves_its_semantics():
    source = "struct P { float4 a, b; }; float4 main(P p[2] : T) : SV_Target { return p[1].b; }"
    (entry,) = reflection(source, "dxil", "ps_6_0").entry_points
    assert [(v.semantic, v.location) for v in entry.inputs] == [
        ("T0", 0),
        ("T2", 1),
        ("T1", 2),
        ("T3", 3),
    ]


def test_sizes_that_follow_a_specialization_constant(tmp_path):
    (tmp_path / "a.comp").write_text("""#version 450
    layout(constant_id = 0) const int N = 5; layout(local_size_x = 2) in;
    shared float sums[N * 2 + 1];
    void main() { sums[gl_LocalInvocationIndex] = 1; }""")
    subprocess.run(["glslangValidator", "-V", "a.comp", "-o", "a.spv"], cwd=tmp_path, check=True)
    assert reflect((tmp_path / "a.spv").read_bytes()).groupshared_bytes == 11 * 4


@both_targets
def test_group_size_and_groupshared_bytes(target):
    source = """
    struct Cell { float3 sum; uint count; };
    groupshared Cell cells[10]; groupshared double wide[3]; RWBuffer<float> Out;
    [numthreads(4, 3, 2)] void main(uint i : SV_GroupIndex) {
      cells[i].sum = i; cells[i].count = i; wide[i] = i;
      GroupMemoryBarrierWithGroupSync();
      Out[i] = dot(cells[9 - i].sum, i) + cells[9 - i].count + (float)wide[2 - i];
    }"""
    found = reflection(source, target)
    assert (found.stage, found.entry_points[0].group_size) == ("compute", (4, 3, 2))
    assert found.groupshared_bytes == 10 * 16 + 3 * 8
    assert {"dxil": "Doubles", "spirv": "Float64"}[target] in found.capabilities
    assert found.instructions["barrier"] == 1


@pytest.mark.parametrize(
    ("profile", "sizes", "expected"), [("cs_6_6", "32", (32, 32)), ("cs_6_8", "16, 64", (16, 64))]
)
def test_wave_size(profile, sizes, expected):
    (entry,) = reflection(compute(f"[WaveSize({sizes})]", ""), "dxil", profile).entry_points
    assert entry.wave_size == expected


@both_targets
def test_mesh_limits_and_payload(target):
    amplify = reflection(case("payload"), target, "as_6_5", "-E", "amplify")
    mesh = reflection(case("payload"), target, "ms_6_5", "-E", "mesh")
    assert mesh.entry_points[0].mesh == Mesh(3, 1, "triangle")
    assert ("SV_POSITION0", 1) in [(v.semantic, v.rows) for v in mesh.entry_points[0].outputs]
    assert (amplify.stage, amplify.groupshared_bytes) == ("amplification", 16 + 32 * 16)
    assert mesh.extensions == ("SPV_EXT_mesh_shader",) * (target == "spirv")
    for shader in (amplify, mesh):
        payload = shader.entry_points[0].payload
        assert payload.size == 16 + 32 * 16
        assert [(m.name, m.offset, m.columns, m.array) for m in payload.members] == [
            ("used", 0, 1, ()),
            ("spare", 4, 3, ()),
            ("tiles", 16, 1, (32,)),
        ]


@both_targets
def test_a_library_lists_its_entry_points(target):
    source = """
    struct Hit { float3 colour; };
    RWBuffer<float> Out;
    [shader("raygeneration")] void cast() { Out[0] = 1; }
    [shader("miss")] void sky(inout Hit hit) { hit.colour = 1; }"""
    found = reflection(source, target, "lib_6_3")
    assert found.stage == "library"
    assert {e.name: e.stage for e in found.entry_points} == {"cast": "raygeneration", "sky": "miss"}
    assert found.resources[0].binding == (None if target == "dxil" else 0)


@both_targets
def test_a_library_may_be_empty(target):
    assert reflection("float unused() { return 1; }", target, "lib_6_3", "-Vd").entry_points == ()
