import hashlib
import json
import random
import re
import struct
import subprocess

import pytest

from samples import BOTH, PROJECT, pixel, places, shader, two_shaders
from shaderbuild_backend_dxil import container, sign

VERTEX = "struct V { float4 p : SV_Position; };\n"
PATCH = "struct C { float e[3] : SV_TessFactor; float i : SV_InsideTessFactor; };\n"
STAGES = {
    "vertex": "V main() { return (V)1; }",
    "pixel": "float4 main(V v) : SV_Target { return v.p; }",
    "compute": "[numthreads(1, 1, 1)] void main() {}",
    "geometry": "[maxvertexcount(1)] void main(point V v[1], inout PointStream<V> s) { s.Append(v[0]); }",
    "hull": 'C c() { return (C)1; } [domain("tri")] [partitioning("integer")] [outputcontrolpoints(3)] [outputtopology("triangle_cw")] [patchconstantfunc("c")] V main(InputPatch<V, 3> v, uint i : SV_OutputControlPointID) { return v[0]; }',
    "domain": '[domain("tri")] V main(C c, const OutputPatch<V, 3> v) { return v[1]; }',
    "mesh": '[numthreads(1, 1, 1)] [outputtopology("triangle")] void main(out vertices V v[3], out indices uint3 i[1]) { SetMeshOutputCounts(3, 1); v[0] = (V)1; i[0] = 0; }',
    "amplification": "struct P { uint n; }; groupshared P p; [numthreads(1, 1, 1)] void main() { p.n = 1; DispatchMesh(1, 1, 1, p); }",
    "library": 'struct P { float v; }; [shader("miss")] void miss(inout P p) { p.v = 1; }',
}  # fmt: skip
PROFILES = dict(zip(STAGES, ["vs", "ps", "cs", "gs", "hs", "ds", "ms", "as", "lib"], strict=True))


def test_every_stage_unsliced_is_dxcs_own_bytes(project):
    manifest = "[project]\nslice = false\n" + "".join(shader(f"{s}.hlsl", stage=s) for s in STAGES)
    project.write({f"{stage}.hlsl": VERTEX + PATCH + text for stage, text in STAGES.items()})
    project.write({"shaderbuild.toml": manifest}).build()
    for stage, profile in PROFILES.items():
        args = (f"{stage}.hlsl", "-T", f"{profile}_6_6")
        dxil = project.binary(stage=stage, target="dxil")
        assert dxil[20:] == project.dxc(*args).data[20:] and any(dxil[4:20])
        spirv = project.dxc(*args, "-spirv", "-fspv-target-env=vulkan1.3").data
        assert project.binary(stage=stage, target="spirv") == spirv
    project.edit("shaderbuild.toml", "false", "true")
    assert project.build("--verify").compiled == 2 * len(STAGES)


def test_a_root_signature_by_itself(project):
    manifest = PROJECT + shader("rs.hlsl", 'entry = "RS"', "rootsig")
    project.write(
        {"shaderbuild.toml": manifest, "rs.hlsl": '#define RS "CBV(b0), SRV(t0)"\n'}
    ).build()
    version, parameters = struct.unpack_from("<II", container.parts(project.binary())["RTS0"])
    assert (version, parameters) == (2, 2)


def test_debug_information_is_the_same_in_any_checkout(project):
    files = two_shaders(BOTH + "[config.debug]\ndebug_info = true\n[config.ship]\npdb = true\n")
    project.write(files).build("--config", "debug")
    for entry in project.index("debug"):
        binary = (project.out / "debug" / entry["path"]).read_bytes()
        assert (b"ILDB" if entry["target"] == "dxil" else b"float unused(float x)") in binary
    project.build("--config", "ship", "--target", "dxil")
    for entry in project.index("ship"):
        parts = container.parts((project.out / "ship" / entry["path"]).read_bytes())
        assert "ILDB" not in parts and entry["pdb"].encode() in parts["ILDN"]
        assert (project.out / "ship" / entry["pdb"]).read_bytes().startswith(b"Microsoft C/C++ MSF")
    twin = project.clean()
    twin.build("--config", "debug")
    twin.build("--config", "ship", "--target", "dxil")
    assert twin.outputs() == project.outputs()


def test_unvalidated_dxil_is_not_signed(project):
    project.write(two_shaders(PROJECT + 'args = ["-Vd"]\n')).build()
    assert project.binary(source="a.hlsl")[4:20] == bytes(16)


@pytest.mark.parametrize("state", [sign.native_state, sign.portable_state])
def test_the_rounds_are_md5s(state):
    if state(bytes(64)) is None:
        pytest.skip("this Python hides its OpenSSL")
    for size in (0, 55, 56, 1000):
        data = random.Random(size).randbytes(size)
        blocks = data + b"\x80" + bytes(-(size + 9) % 64) + struct.pack("<Q", 8 * size)
        assert state(blocks) == hashlib.md5(data).digest()


def test_the_padding_is_the_specifications():
    # INF-0004: the last block starts with the bit count and ends with (bytes << 1) | 1.
    short, long = b"x" * 52, b"x" * 56
    assert sign.padded(short) == b"\xa0\x01\0\0" + short + b"\x80\0\0\0" + b"\x69\0\0\0"
    assert (
        sign.padded(long) == long + b"\x80" + bytes(7) + b"\xc0\x01\0\0" + bytes(56) + b"\x71\0\0\0"
    )


WARNS = """#define HALF(v) (v * 0.5)
#warning old header
#define SAME(a, b) (a == b)
float2 first(float4 v) { if (SAME(v.x, 1)) v = 0; /* é */ float2 t = HALF(2) + v;   return v; }
float2 second(float4 v) {
  /* a comment
     of two lines */ float2 t =
\t\tv;
  return t;
}
"""


def test_warnings_stand_where_dxc_puts_them_and_follow_edits(project):
    manifest = BOTH + shader("a.hlsl", "variants = { K = [1, 2, 3] }")
    source = pixel("float4(first(x), second(x)) * K")
    project.write({"shaderbuild.toml": manifest, "a.hlsl": source, "include/common.hlsli": WARNS})
    for compiled in (6, 0):
        said = project.dxc("a.hlsl", "-T", "ps_6_6", "-I", "include", "-DK=1").messages
        expected = [(int(a), int(b)) for a, b in re.findall(r"hlsli:(\d+):(\d+): warning", said)]
        summary = project.build()
        assert len(expected) == 4 and summary.compiled == compiled
        assert places(summary) == [("include/common.hlsli", *place) for place in expected]
        project.edit("include/common.hlsli", "float2 first", "// Two\n\n  /* more */ float2 first")


def test_a_warning_of_the_optimiser_has_its_line(project):
    source = (
        "float main(float x : X) : SV_Target {\n  float y = WaveActiveSum(x);\n  return ddx(y);\n}"
    )
    project.write({"shaderbuild.toml": PROJECT + shader("a.hlsl"), "a.hlsl": source})
    said = project.dxc("a.hlsl", "-T", "ps_6_6").messages
    ((line, column),) = re.findall(r"a.hlsl:(\d+):(\d+): warning: Gradient", said)
    assert places(project.build()) == [("a.hlsl", int(line), int(column))]


def test_the_largest_slice_is_compiled_first(project):
    sums = {name: "x + " * terms + "1" for name, terms in [("a", 1), ("b", 50), ("c", 9)]}
    project.write({f"{name}.hlsl": pixel(value) for name, value in sums.items()})
    project.write({"shaderbuild.toml": PROJECT + shader("*.hlsl"), "include/common.hlsli": ""})
    project.build("-j", "1", "--profile", "profile.json")
    events = json.loads((project.root / "profile.json").read_bytes())["traceEvents"]
    compiled = [each["name"] for each in events if each.get("cat") == "dxil"]
    assert [re.search(r"(\w)\.hlsl", name)[1] for name in compiled] == ["b", "c", "a"]


def test_an_error_in_500_variants_is_shown_once(project):
    axes = f"variants = {{ A = {[*range(25)]}, B = {[*range(20)]} }}"
    files = {"shaderbuild.toml": PROJECT + shader("a.hlsl", axes), "a.hlsl": pixel("f(x)")}
    project.write(files | {"include/common.hlsli": "// One.\nfloat f(float x) { return y; }"})
    lines = [s for s in project.run("build", status=1).stderr.splitlines() if "building" not in s]
    assert [line.replace("\\", "/") for line in lines] == [
        "include/common.hlsli:2:27: error[compile-error]: use of undeclared identifier 'y'",
        "  in 500 of 500 variants, such as a.hlsl A=0 B=0, for dxil",
    ]


def test_errors_without_a_line_are_shown_at_the_source(project):
    manifest = BOTH + shader("a.hlsl", 'entry = "absent"') + shader("b.hlsl", 'args = ["-bogus"]')
    files = {"shaderbuild.toml": manifest, "a.hlsl": pixel("x", ""), "b.hlsl": pixel("x", "")}
    found = project.write(files).build(status=1).diagnostics
    assert "entry point" in next(d["message"] for d in found if d["file"] == "a.hlsl")
    assert "bogus" in next(d["message"] for d in found if d["file"] == "b.hlsl")


def test_spirv_options_reach_the_compiler(project):
    manifest = (
        '[project]\ntargets = ["spirv"]\nvulkan = "1.1"\nlayout = "dx"\nshifts = { b = 40 }\n'
    )
    source = pixel("m._11 + f", "cbuffer K : register(b2, space3) { float2x3 m; float f; }")
    project.write({"shaderbuild.toml": manifest + shader("a.hlsl"), "a.hlsl": source}).build()
    text = subprocess.run(["spirv-dis", "-"], input=project.binary(), capture_output=True).stdout
    assert all(word in text for word in (b"Version: 1.3", b"Binding 42", b"1 Offset 40"))


@pytest.mark.parametrize(("args", "values"), [("", [1, 2]), ('"-Zss"', [1, 2]), ('"-Zsb"', [1])])
def test_variants_with_equal_code_keep_a_pdb_each_in_a_folder(project, args, values):
    more = f'pdb = "symbols"\nvariants = {{ IDLE = {values} }}\nargs = [{args}]'
    project.write({"shaderbuild.toml": PROJECT + shader("a.hlsl", more), "a.hlsl": pixel("x", "")})
    project.build()
    assert len(list(project.root.rglob("symbols/*.pdb"))) == len(values)
