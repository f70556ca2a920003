"""Pipelines in case files, through the real command."""

import json

import numpy as np
import pytest
from PIL import Image

from graphics.support import CASES, PAYLOAD

MANIFEST = """
shader = [{ source = "*_?s.hlsl" }]
[project]
stages = { "*_vs.hlsl" = "vertex", "*_ps.hlsl" = "pixel" }
"""
VERTEX = "float4 main(float2 place : PLACE) : SV_Position { return float4(place, 0, 1); }"
PIXEL = "float4 main(float4 p : SV_Position) : SV_Target { return float4(floor(p.xy) / 5, 0, 1); }"
DRAW = """
[[case]]
name = "a ramp"
source = "a_vs.hlsl"
then = ["a_ps.hlsl"]
attributes.PLACE.data = [[-1, 1], [3, 1], [-1, -3]]
draw = { size = [4, 2] }
"""
RAMP = [[[51 * x, 51 * y, 0, 255] for x in range(4)] for y in range(2)]


def report(project, *args, status=0):
    return json.loads(project.run("test", "--json", *args, status=status).stdout)


def ramp(project, case, pixel=PIXEL):
    files = {"a_vs.hlsl": VERTEX, "a_ps.hlsl": pixel, "a.test.toml": DRAW + case}
    return project.write({"shaderbuild.toml": MANIFEST, **files})


def pixels(path):
    with Image.open(path) as image:
        return np.array(image)


def test_a_failing_image_leaves_pictures_and_update_accepts_it(project):
    ramp(project, 'expect.SV_Target = { image = "ramp.png", tolerance = 2 }')
    assert "there is no image ramp.png" in project.build(status=1).diagnostics[0]["message"]
    expected = np.uint8(RAMP)
    expected[0, 1, 2], expected[1, 3, 0] = 2, 156
    Image.fromarray(expected).save(project.root / "ramp.png")
    (case,) = report(project, status=1)["cases"]
    assert "in 1 of 8 pixels; (3, 1) is [153, 51, 0, 255]" in case["diagnostics"][0]["message"]
    left = {p.rpartition("SV_Target.")[2]: pixels(project.root / p) for p in case["pictures"]}
    assert len(left) == 6
    assert left["dxil.actual.png"].tolist() == RAMP
    assert left["spirv.expected.png"].tolist() == expected.tolist()
    assert np.argwhere(left["dxil.difference.png"][:, :, 0] > 127).tolist() == [[1, 3]]
    assert report(project, "--update")["cases"][0]["status"] == "passed"
    assert pixels(project.root / "ramp.png").tolist() == RAMP
    assert not list(project.out.rglob("*.png"))
    project.build()


def test_the_targets_are_compared_and_update_does_not_accept_a_mismatch(project):
    pixel = PIXEL.replace("return", "\n#ifdef __spirv__\np.x = 0;\n#endif\nreturn")
    ramp(project, 'expect.SV_Target.image = "ramp.png"', pixel)
    found = {d["code"]: d["message"] for d in report(project, "--update", status=1)["diagnostics"]}
    assert "`SV_TARGET0` differs between the targets in 6 of 8" in found["target-mismatch"]
    assert not (project.root / "ramp.png").exists()


@pytest.mark.parametrize(
    ("case", "code", "message"),
    [
        (
            "expect.SV_Position.data = [[-1, 1, 0, 1], [3, 1, 0, 1], [-1, 3, 0, 1]]",
            "unexpected-value",
            "is -3.0, not 3.0",
        ),
        ("expect.SV_Position.data = [[-1, 1, 0, 1]]", "unexpected-value", "has 12 values, not 4"),
        ("expect.SV_Targt.data = [0]", "bad-case", "SV_Targt"),
        ("dispatch = [2]", "bad-case", "`dispatch` is for the others"),
    ],
)
def test_wrong_cases(project, case, code, message):
    found = ramp(project, case).build(status=1).diagnostics
    assert {(d["code"], d["file"], message in d["message"]) for d in found} == {
        (code, "a.test.toml", True)
    }


def test_a_payload_and_the_line_that_reads_what_it_lacks(project):
    corners = [
        [x + dx, x + 1 + dy, 2, 3] for x in (24, 16, 8, 0) for dx, dy in ((0, 0), (1, 0), (0, 1))
    ]
    manifest = """shader = [
        { source = "a.hlsl", stage = "as", entry = "amplify" }, { source = "a.hlsl", stage = "ms", entry = "mesh" },
    ]"""
    case = f"""
        [[case]]
        name = "four triangles"
        source = "a.hlsl"
        entry = "amplify"
        then = [{{ source = "a.hlsl", entry = "mesh" }}]
        expect.SV_Position = {{ data = {corners}, ordered = false }}
        expect.DispatchMesh.data = [4, 1, 1]
    """
    source = PAYLOAD
    project.write({"shaderbuild.toml": manifest, "a.hlsl": source, "a.test.toml": case})
    assert [each["status"] for each in report(project)["cases"]] == ["passed"]
    project.edit("a.hlsl", "work.tiles[slot].rect = tile.rect;", "")
    found = [d for d in project.build(status=1).diagnostics if d["code"] == "uninitialized-read"]
    assert {source.split("\n")[d["line"] - 1].split()[2] for d in found} == {
        "given.tiles[group].rect"
    }
    assert "the amplification shader never wrote" in found[0]["message"]


WATERFALL_VS = """
[[case]]
name = "each vertex reads its own table"
source = "a_vs.hlsl"
attributes.KEY.data = [0, 1, 2, 1, 0]
attributes.AT.data = [0, 1, 0, 0, 1]
bind.tables = [{ data = [10, 11] }, { data = [20, 21] }, { data = [30, 31] }]
expect.RESULT.data = [10, 21, 30, 20, 11]
"""
WATERFALL_PS = """
float main(float4 position : SV_Position) : SV_Target {
  uint key = position.x > 2 ? 7 : position.x, peers = 0;
  while (true) {
    if (WaveReadLaneFirst(key) == key) { peers = WaveActiveCountBits(true); break; }
  }
  return peers;
}"""


@pytest.mark.parametrize("guarded", [False, True])
def test_a_waterfall_loop_in_a_vertex_shader(project, guarded):
    manifest = f"{MANIFEST}guard_wave_loops = {str(guarded).lower()}"
    source = (CASES / "waterfall_vs.hlsl").read_text()
    project.write({"shaderbuild.toml": manifest, "a_vs.hlsl": source, "a.test.toml": WATERFALL_VS})
    found = project.build(status=int(not guarded)).diagnostics
    assert {d["code"] for d in found} == {"wave-loop" if guarded else "non-uniform-index"}


@pytest.mark.parametrize("guarded", [False, True])
def test_a_waterfall_loop_with_helper_lanes(project, guarded):
    # Three quads of a 5x1 image: seven helpers, which have the keys of their neighbours.
    ramp(project, "expect.SV_Target.data = [1, 1, 3, 3, 3]", WATERFALL_PS)
    project.edit("a.test.toml", "[4, 2]", "[5, 1]")
    project.write({"shaderbuild.toml": f"{MANIFEST}guard_wave_loops = {str(guarded).lower()}"})
    found = project.build(status=int(not guarded)).diagnostics
    # DXC protects the loops of pixel shaders for DXIL only.
    expected = (
        {("wave-loop", "spirv")}
        if guarded
        else {("unexpected-value", "spirv"), ("target-mismatch", None)}
    )
    assert {(d["code"], d["target"]) for d in found} == expected


def test_a_finding_in_a_mended_shader_has_its_line(project):
    ramp(project, "", (CASES / "sample_interpolant.hlsl").read_text())
    project.write(
        {
            "a_vs.hlsl": "void main(float2 place : PLACE, out float4 p : SV_Position, out float2 uv : UV) { p = float4(uv = place, 0, 1); }"
        }
    )
    found = project.build("--target", "spirv", status=1).diagnostics
    assert {(d["code"], d["file"], d["line"]) for d in found} == {("out-of-bounds", "a_ps.hlsl", 6)}


def test_an_inverted_y_is_no_mismatch(project):
    manifest = """shader = [
        { source = "a_ps.hlsl", stage = "ps" },
        { source = "a_vs.hlsl", stage = "vs", targets = ["dxil"] },
        { source = "a_vs.hlsl", stage = "vs", targets = ["spirv"], args = ["-fvk-invert-y"] },
    ]"""
    ramp(project, "expect.SV_Position.data = [[-1, 1, 0, 1], [3, 1, 0, 1], [-1, -3, 0, 1]]")
    (case,) = report(project.write({"shaderbuild.toml": manifest}))["cases"]
    assert (case["status"], case["targets"]) == ("passed", ["dxil", "spirv"])
