"""Expected values are worked by hand from Direct3D's addressing and filtering rules."""

import numpy as np
import pytest

from gpusim.support import builds, run, shader, targets, zeros
from shaderbuild_gpusim.api import BindingError, Sampler, Texture


def floats(values):
    return np.array(values, np.float32)


GRID = floats([[1, 2, 3, 4], [10, 20, 30, 40]])
MIPS = Texture(
    [np.full((size, size), value, np.float32) for size, value in ((4, 0), (2, 8), (1, 80))]
)
# Face f holds 10 f + [[0, 1], [2, 3]].
CUBE = floats(np.arange(6)[:, None, None] * 10 + [[0, 1], [2, 3]])
POINT, LINEAR = Sampler("point"), Sampler("linear")

READS = [
    ("Texture2D", GRID, POINT, "SampleLevel(S, float2(0.6, 0.9), 0)", 30),
    ("Texture2D", GRID, LINEAR, "SampleLevel(S, float2(0.25, 0.375), 0)", 4.875),
    ("Texture2D", GRID, POINT, "SampleLevel(S, float2(0.1, 0.1), 0, int2(2, 1))", 30),
    *(
        (
            "Texture2D",
            GRID,
            Sampler("point", address=mode),
            f"SampleLevel(S, float2({u}, 0), 0)",
            value,
        )
        for mode, u, value in [
            ("wrap", -0.1, 4),
            ("mirror", 1.3, 3),
            ("clamp", 7, 4),
            ("mirror_once", -0.3, 2),
            ("mirror_once", -3, 4),
        ]
    ),
    (
        "Texture2D",
        GRID,
        Sampler(address="border", border=(9,) * 4),
        "SampleLevel(S, float2(0, 0.25), 0)",
        5,
    ),
    ("Texture2D", GRID, LINEAR, "Gather(S, float2(0.5, 0.5))", [20, 30, 3, 2]),
    ("Texture2D", MIPS, LINEAR, "SampleLevel(S, 0.5, 1.25)", 26),
    ("Texture2D", MIPS, POINT, "SampleLevel(S, 0.5, 1.25)", 8),
    ("Texture2D", MIPS, Sampler(max_lod=0.5), "SampleLevel(S, 0.5, 9)", 4),
    (
        "Texture2D",
        MIPS,
        Sampler(lod_bias=1),
        "SampleGrad(S, 0.5, float2(0.5, 0), float2(0, 0.1))",
        80,
    ),
    ("Texture2D", MIPS, LINEAR, "Sample(S, p * 0.5)", 8),
    ("Texture2D", MIPS, LINEAR, "SampleBias(S, p * 0.5, -0.5)", 4),
    ("Texture2D", MIPS, LINEAR, "CalculateLevelOfDetail(S, p * 4.0)", 2),
    ("Texture2D", MIPS, LINEAR, "CalculateLevelOfDetailUnclamped(S, p * 4.0)", 4),
    ("Texture2D", MIPS, None, "Load(int3(1, 1, 1))", 8),
    ("Texture2D", GRID, None, "Load(int3(1, 0, 0), int2(1, 1))", 30),
    ("Texture1D", GRID[0], LINEAR, "SampleLevel(S, 0.5, 0)", 2.5),
    ("Texture1DArray", GRID, LINEAR, "SampleLevel(S, float2(0.5, 0.7), 0)", 25),
    ("Texture1DArray", GRID, None, "Load(int3(3, 1, 0))", 40),
    ("Texture2DArray", CUBE, LINEAR, "SampleLevel(S, float3(0.5, 0.5, 2.4), 0)", 21.5),
    ("Texture2DArray", CUBE, POINT, "SampleLevel(S, float3(0, 0, 99), 0)", 50),
    ("Texture3D", CUBE, LINEAR, "SampleLevel(S, 0.5, 0)", 26.5),
    ("Texture3D", CUBE, None, "Load(int4(1, 0, 4, 0))", 41),
    ("Texture2DMS", Texture([GRID, -GRID]), None, "Load(int2(2, 1), 1)", -30),
    *(
        ("TextureCube", CUBE, POINT, f"SampleLevel(S, float3{direction}, 0)", value)
        for direction, value in [
            ((2, 1, -1), 1),
            ((-2, -1, -1), 12),
            ((1, 2, 1), 23),
            ((1, -2, 1), 31),
            ((-1, -1, 2), 42),
            ((1, 1, -2), 50),
        ]
    ),
    # On the edge between +Z and +X, half from each.
    ("TextureCube", CUBE, LINEAR, "SampleLevel(S, float3(1, 0.5, 1), 0)", 20.5),
    (
        "TextureCubeArray",
        np.vstack([CUBE, CUBE + 100]),
        POINT,
        "SampleLevel(S, float4(1, 2, 1, 1), 0)",
        123,
    ),
    (
        "Texture2D",
        GRID,
        Sampler(compare="less"),
        "SampleCmpLevelZero(S, float2(0.5, 0.5), 2.5)",
        0.75,
    ),
    (
        "Texture2D",
        GRID,
        Sampler(compare="greater"),
        "GatherCmp(S, float2(0.5, 0.5), 2.5)",
        [0, 0, 0, 1],
    ),
    ("Texture2D", np.array([[51]], np.uint8), POINT, "SampleLevel(S, 0, 0)", 0.2),
    ("Texture2D", np.array([[-128]], np.int8), None, "Load(0)", -1),
]


@targets
@pytest.mark.parametrize(
    ("kind", "texture", "sampler", "call", "expected"), READS, ids=[r[3] for r in READS]
)
def test_reads(target, kind, texture, sampler, call, expected):
    text = f"""
        {kind}<float> T : register(t0);
        Sampler{"Comparison" * ("Cmp" in call)}State S : register(s0);
        RWStructuredBuffer<float4> Out : register(u0);
        [numthreads(2, 2, 1)] void main(uint2 p : SV_GroupThreadID, uint i : SV_GroupIndex) {{
          Out[i] = T.{call};
        }}"""
    bind = {"T": texture, "Out": zeros((4, 4), np.float32)} | ({"S": sampler} if sampler else {})
    np.testing.assert_allclose(run(text, target, **bind)["Out"][0], expected, 1e-6)


@builds
def test_stores_convert_to_the_format(target):
    text = """
        Texture2D<float4> In : register(t0);
        RWTexture2DArray<unorm float4> Bytes : register(u0);
        RWTexture2D<float2> Halves : register(u1);
        RWBuffer<int> Shorts : register(u2);
        [numthreads(2, 1, 1)] void main(uint x : SV_GroupIndex) {
          float4 texel = In[uint2(x, 0)];
          Bytes[uint3(0, x, 1)] = texel;
          Halves[uint2(x, 0)] = texel.xy;
          Shorts[x] = texel.y * 40000;
        }"""
    result = run(
        text,
        target,
        In=floats([[[0.2, 2], [0.5001, -0.5]]]),
        Bytes=zeros((2, 2, 1, 4), np.uint8),
        Halves=zeros((1, 2, 2), np.float16),
        Shorts=zeros(2, np.int16),
    )
    assert result["Bytes"][1, :, 0].tolist() == [[51, 255, 0, 255], [128, 0, 0, 255]]
    assert result["Halves"].ravel().tolist() == [0.199951171875, 2, 0.5, -0.5]
    assert list(result["Shorts"]) == [32767, -20000]


@targets
def test_dimensions_and_texel_atomics(target):
    text = """
        Texture2D<float> Mips : register(t0);
        TextureCubeArray<float> Cubes : register(t1);
        RWTexture2D<uint> Out : register(u0);
        [numthreads(5, 1, 1)] void main() {
          uint width, height, levels, side, cubes;
          Mips.GetDimensions(1, width, height, levels);
          Cubes.GetDimensions(side, side, cubes);
          InterlockedAdd(Out[uint2(0, 1)], 1000 * width + 100 * levels + 10 * side + cubes);
        }"""
    result = run(text, target, Mips=MIPS, Cubes=np.vstack([CUBE] * 4), Out=zeros((2, 2)))
    assert result["Out"].tolist() == [[0, 0], [5 * 2324, 0]]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (floats([1, 2]), r"takes an array of \(height, width\)"),
        (Texture([GRID, GRID]), "level 1 of `T` does not follow"),
        (np.ones((2, 2), np.uint32), "holds uint32, but the shader sees it as floats"),
        (POINT, "`T` is a texture, and cannot be given a sampler"),
    ],
)
def test_textures_that_do_not_fit_are_refused(given, cause):
    text = """
        Texture2D<float> T : register(t0);
        RWStructuredBuffer<float> Out : register(u0);
        [numthreads(1, 1, 1)] void main() { Out[0] = T[uint2(0, 0)]; }"""
    with pytest.raises(BindingError, match=cause):
        shader(text, "spirv").dispatch([1], {"T": given, "Out": floats([0])})


@targets
def test_sample_positions(target):
    text = """
        Texture2DMS<float> T : register(t0);
        RWStructuredBuffer<float2> Out : register(u0);
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) { Out[i] = T.GetSamplePosition(i); }"""
    found = run(text, target, T=Texture([GRID] * 4), Out=zeros((2, 2), np.float32))["Out"]
    assert (found * 16).tolist() == [[-2, -6], [6, -2]]


def test_gathers_that_only_dxil_has():
    text = """
        Texture2D<uint> Raw : register(t0);
        Texture2D<float2> Pairs : register(t1);
        SamplerState S : register(s0);
        SamplerComparisonState Less : register(s1);
        RWStructuredBuffer<uint4> Out : register(u0);
        [numthreads(1, 1, 1)] void main() {
          Out[0] = Raw.GatherRaw(S, 0.5) + 100 * uint4(Pairs.GatherCmpGreen(Less, 0.5, 2.5));
        }"""
    bind = {"Raw": GRID.astype(np.uint32), "Pairs": np.dstack([-GRID, GRID]), "Out": zeros(4)}
    found = run(text, "dxil -T cs_6_7", S=POINT, Less=Sampler(compare="less"), **bind)
    assert list(found["Out"]) == [120, 130, 103, 2]
