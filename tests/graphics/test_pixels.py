"""Quads, helper lanes, and evaluating inputs, against values worked out by hand."""

import numpy as np
import pytest

from gpusim.support import builds, targets
from graphics.support import CASES, INTERPOLANTS, clip_space, codes, glslang, shader
from shaderbuild_backend_spirv import interpolants
from shaderbuild_gpusim.api import Draw, Pipeline, Sampler, Shader, Texture

# uv is the place in pixels.
VERTEX = """
struct V { float4 position : SV_Position; float2 uv : UV; float3 rows[2] : ROW; };
V main(float4 p : POSITION, float2 uv : UV) { V v = { p, uv, uv, 10 * uv.x, 100 * uv.y, uv }; return v; }"""
HEAD = "float4 main(float4 position : SV_Position, float2 uv : UV) : SV_Target"
COVER = [(0, 0), (16, 0), (0, 16)]
X, Y = np.array([[6, 14, 2, 10], [2, 6, 10, 14]]) / 16  # of the four standard samples


def drawn(pixel, target, corners=COVER, bind=None, size=(2, 2), vertex=VERTEX, **state):
    pixel = shader(pixel, "ps", target) if isinstance(pixel, str) else pixel
    given = {"POSITION": clip_space(corners, size), "UV": np.float32(corners)}
    stages = Pipeline(shader(vertex, "vs", target), pixel)
    return stages.draw(Draw(size=size, **state), bind, attributes=given)


def image(*args, **options):
    result = drawn(*args, **options)
    assert result.findings == []
    return result["SV_Target"]


@builds
def test_an_interpolant_at_each_sample(target):
    found = image((CASES / "sample_interpolant.hlsl").read_text(), target, samples=4)
    assert found[0].tolist() == [list(X), list(1 + X)]


@pytest.mark.parametrize("target", ["dxil", "spirv", "spirv -Od", "glslang"])
def test_every_form_of_interpolant(target, tmp_path):
    pixel = INTERPOLANTS
    if target == "glslang":
        pixel, target = Shader(interpolants.mend(glslang(pixel, tmp_path))), "spirv"
    result = drawn(pixel, target, size=(1, 1), samples=4)
    assert result.findings == []
    assert result["SV_Target0"].ravel().tolist() == [X[1], Y[1], Y[1], 100 * Y[1]]
    assert result["SV_Target1"].ravel().tolist() == [Y[3], X[3], 0, 0.75]
    assert result["SV_Target2"].ravel().tolist() == [0.5, 0.5, 10 * X[2], 1]


@targets
def test_the_centroid_of_a_partly_covered_pixel(target):
    text = """float4 main(float4 position : SV_Position, centroid float2 uv : UV, float3 rows[2] : ROW) : SV_Target {
      return float4(uv.x, rows[0].x, EvaluateAttributeCentroid(rows[0].y), 1); }"""
    # Only sample 1 of the first pixel is inside.
    found = image(text, target, [(0.75, -9), (9, 0), (0.75, 9)], size=(2, 1), samples=4)
    assert found[0].tolist() == [[X[1] / 4, 0.5 / 4, Y[1] / 4, 1 / 4], [1.5, 1.5, 0.5, 1]]


@targets
def test_shading_each_sample(target):
    text = """RWStructuredBuffer<float2> Seen;
    float main(float4 position : SV_Position, sample float2 uv : UV, uint index : SV_SampleIndex, out uint mask : SV_Coverage) : SV_Target {
      Seen[index] = uv; mask = 6; return index; }"""
    result = drawn(
        text, target, bind={"Seen": np.zeros((4, 2), np.float32)}, size=(1, 1), samples=4
    )
    assert result["Seen"].T.tolist() == [list(X), list(Y)]
    assert result["SV_Target"].item() == (1 + 2) / 4


@pytest.mark.parametrize(
    ("target", "x", "masks"), [("dxil", [0.5] * 4, [15] * 4), ("spirv", list(X), [1, 2, 4, 8])]
)
def test_what_the_apis_give_each_sample(target, x, masks):
    text = """RWStructuredBuffer<float2> Seen;
    void main(float4 position : SV_Position, uint index : SV_SampleIndex, uint mask : SV_Coverage) {
      Seen[index] = float2(position.x, mask); }"""
    seen = {"Seen": np.zeros((4, 2), np.float32)}
    assert drawn(text, target, bind=seen, size=(1, 1), samples=4)["Seen"].T.tolist() == [x, masks]


@targets
def test_a_sample_that_the_draw_lacks(target):
    result = drawn((CASES / "sample_interpolant.hlsl").read_text(), target, samples=2)
    assert set(codes(result)) == {("out-of-bounds", "error")}
    assert "at sample 2, and the draw has 2" in result.findings[0].message


@builds
def test_derivatives_use_helper_lanes_and_discarded_ones(target):
    text = (
        HEAD
        + """{ if (uv.x < 1) discard; float f = uv.x * uv.y;
      return float4(ddx_fine(f), ddy_fine(f), ddx_coarse(f), QuadReadAcrossY(IsHelperLane())); }"""
    )
    bottom_row = [(-9, 1), (9, 1), (0, 9)]
    assert image(text, target, bottom_row).reshape(4, 4).tolist() == [[0] * 4] * 3 + [
        [1.5, 1.5, 0.5, 1]
    ]


@targets
def test_helper_lanes_write_nothing_and_are_not_in_the_wave(target):
    text = (
        "RWStructuredBuffer<uint> N; RWTexture2D<float> Marks;"
        + HEAD
        + """{
      InterlockedAdd(N[0], 1); Marks[position.xy] = 1;
      return float4(WaveActiveCountBits(true), WaveReadLaneFirst(uv.y), WaveActiveMin(uv.y), WavePrefixSum(1) + WaveIsFirstLane() * 10); }"""
    )
    bind = {"N": np.uint32([0]), "Marks": np.zeros((2, 2), np.float32)}
    result = drawn(text, target, [(-9, 1), (9, 1), (0, 9)], bind)
    assert result.findings == []
    assert (result["N"].item(), result["Marks"].tolist()) == (2, [[0, 0], [1, 1]])
    assert result["SV_Target"][1].tolist() == [[2, 1.5, 1.5, 10], [2, 1.5, 1.5, 1]]


def test_helper_lanes_join_the_wave_when_asked():
    text = "[WaveOpsIncludeHelperLanes]" + HEAD + "{ return WaveActiveCountBits(true); }"
    assert (
        image(shader(text, "ps", "dxil -T ps_6_7"), "dxil", size=(1, 1)).ravel().tolist() == [4] * 4
    )


@targets
@pytest.mark.parametrize(("scale", "level"), [(0.5, 0), (2, 1), (2**1.5, 1.5), (4, 2), (64, 3)])
def test_mip_selection(target, scale, level):
    text = "Texture2D<float> T : register(t0); SamplerState S : register(s0); float scale;"
    text += HEAD + "{ return T.Sample(S, uv * float2(scale, 0.25) / 8); }"
    mips = Texture([np.full((8 >> n, 8 >> n), n, np.float32) for n in range(4)])
    found = image(text, target, bind={"T": mips, "S": Sampler(), "scale": scale}, size=(1, 1))
    assert found.ravel() == pytest.approx(level, abs=1e-5)


@targets
def test_an_undefined_value_counts_only_if_the_pixel_shader_reads_it(target):
    vertex = """struct V { float4 position : SV_Position; float2 uv : UV; };
    V main(float4 p : POSITION, float2 uv : UV) { V v; v.position = p; v.uv.x = uv.x; return v; }"""
    assert drawn(HEAD + "{ return uv.x; }", target, vertex=vertex).findings == []
    result = drawn(HEAD + "{ return uv.y; }", target, vertex=vertex)
    assert codes(result) == [("uninitialized-read", "error")]
    assert "`UV0`" in result.findings[0].message


@targets
def test_the_checkers_watch_pixels(target):
    text = "RWStructuredBuffer<float> Out;" + HEAD + "{ Out[0] = uv.x; return 0; }"
    (race,) = drawn(text, target, bind={"Out": np.float32([0])}).findings
    assert race.code == "data-race"
    assert race.thread.startswith("primitive 0, pixel (")
    loop = HEAD + "{ while (uv.y > 0) uv.y += 1; return uv.y; }"
    stages = Pipeline(shader(VERTEX, "vs", target), shader(loop, "ps", target))
    given = {"POSITION": clip_space(COVER, (2, 2)), "UV": np.float32(COVER)}
    assert codes(stages.draw(attributes=given, max_steps=100)) == [("step-limit", "error")]


@targets
def test_what_is_not_simulated_is_unsupported(target):
    for text in (
        "float4 main(float3 b : SV_Barycentrics) : SV_Target { return b.x; }",
        "RasterizerOrderedTexture2D<uint> T; void main(float4 p : SV_Position) { T[p.xy] += 1; }",
    ):
        result = drawn(text, target)
        assert (codes(result), result.finished) == ([("unsupported", "error")], False)
