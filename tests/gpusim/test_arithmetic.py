"""Expected values come from the Direct3D and HLSL rules, worked by hand or with `math`."""

import math
from fractions import Fraction

import numpy as np
import pytest

from gpusim.support import builds, run, shader, targets, zeros
from shaderbuild_gpusim.api import Scene

NAN, INF = math.nan, math.inf
TYPES = {
    "uint": np.uint32,
    "int": np.int32,
    "float": np.float32,
    "double": np.float64,
    "half": np.float16,
    **{
        f"{kind}{bits}_t": np.dtype(f"{kind}{bits}")
        for kind in ("uint", "int")
        for bits in (16, 64)
    },
}

# The argument's type, the result's, the expression, and rows of arguments with the result last.
EXACT = [
    ("uint", "uint", "a + b * c", [(1, 2, 3, 7), (2**32 - 1, 2**31, 3, 2**31 - 1)]),
    ("uint", "uint", "a / b", [(7, 2, 3), (7, 0, 2**32 - 1)]),
    ("uint", "uint", "a % b", [(7, 4, 3), (7, 0, 2**32 - 1)]),
    ("int", "int", "a / b", [(-7, 2, -3), (7, -2, -3), (-7, -2, 3), (-(2**31), 2, -(2**30))]),
    ("int", "int", "a % b", [(-7, 4, -3), (7, -4, 3)]),
    ("int", "int", "a >> b", [(-8, 1, -4), (-8, 33, -4), (8, 2, 2)]),
    ("uint", "uint", "a << b", [(1, 31, 2**31), (1, 32, 1)]),
    ("int", "int", "clamp(a, b, c) * sign(a)", [(-9, -2, 5, 2), (9, -2, 5, 5), (0, 1, 2, 0)]),
    ("int", "int", "abs(a) + (a < b)", [(-5, 1, 6), (5, -1, 5)]),
    ("uint", "uint", "firstbithigh(a)", [(1, 0), (0x80000000, 31), (0x50, 6), (0, 2**32 - 1)]),
    ("int", "int", "firstbithigh(a)", [(-1, -1), (-2, 0), (-256, 7), (0x50, 6)]),
    ("uint", "uint", "firstbitlow(a)", [(0x50, 4), (0x80000000, 31), (0, 2**32 - 1)]),
    ("uint", "uint", "reversebits(a) + countbits(a)", [(1, 0x80000001), (0xF0, 0x0F000004)]),
    ("uint", "uint", "dot4add_u8packed(a, b, c)", [(0x010203FF, 0x02020202, 5, 527)]),
    ("uint", "int", "dot4add_i8packed(a, b, c)", [(0x010203FF, 0x02020202, 5, 15)]),
    ("uint", "int", "dot(unpack_s8s32(a), int4(1, 10, 100, 1000))", [(0x0203FF01, 2291)]),
    ("int", "uint", "pack_clamp_u8(int4(a, b, c, 1))", [(-4, 300, 7, 0x0107FF00)]),
    ("uint", "uint", "msad4(a, uint2(b, 0), c).x", [(0x00020304, 0x09050101, 10, 18)]),
    ("uint16_t", "uint16_t", "a * b + c", [(300, 300, 1, 90001 - 65536)]),
    ("int16_t", "int", "a / b", [(-300, 7, -42)]),
    ("uint64_t", "uint64_t", "(a << b) + a * c", [(3, 40, 2**33, 3 * 2**40 + 3 * 2**33)]),
    ("int64_t", "int64_t", "min(a / b, c)", [(-(2**62) - 1, 2, 0, -(2**61))]),
    ("float", "int", "a", [(-1.9, -1), (1.9, 1), (3e9, 2**31 - 1), (-INF, -(2**31)), (NAN, 0)]),
    ("float", "uint", "a", [(-1.5, 0), (4e9, 4_000_000_000), (5e9, 2**32 - 1)]),
    ("double", "int64_t", "a", [(-(2.0**53), -(2**53)), (1e30, 2**63 - 1)]),
    ("uint", "float", "a", [(2**24 + 1, 2**24), (2**24 + 3, 2**24 + 4), (2**32 - 1, 2**32)]),
    ("int", "float", "a", [(-3, -3)]),
    ("float", "float", "round(a)", [(0.5, 0), (1.5, 2), (2.5, 2), (-1.5, -2)]),
    ("float", "float", "floor(a) * 100 + ceil(a) * 10 + trunc(a)", [(-1.5, -211), (1.5, 121)]),
    ("float", "float", "frac(a)", [(-0.25, 0.75), (-1e-20, 1 - 2**-24)]),
    ("float", "float", "min(a, b) + max(a, b)", [(NAN, 2, 4), (1, NAN, 2), (1, 2, 3)]),
    ("float", "float", "saturate(a)", [(NAN, 0), (-1, 0), (0.25, 0.25), (INF, 1)]),
    ("float", "uint", "isnan(a) + 2 * isinf(a) + 4 * (a < 0)", [(NAN, 1), (-INF, 6), (1, 0)]),
    ("float", "float", "fmod(a, b)", [(-7, 4, -3), (7.5, 2, 1.5)]),
    ("float", "float", "step(a, b) + lerp(a, b, c)", [(2, 6, 0.25, 4), (6, 2, 0.5, 4)]),
    ("float", "float", "smoothstep(a, b, c)", [(0, 4, 1, 0.15625), (0, 4, 9, 1)]),
    ("float", "float", "determinant(float3x3(a, 2, 3, 4, b, 6, 7, 8, c))", [(1, 5, 10, -3)]),
    (
        "float",
        "float",
        "mul(float2(1, 10), mul(float2x3(a, b, c, 4, 5, 6), float3(a, b, c)))",
        [(1, 2, 3, 334)],
    ),
    (
        "float",
        "float",
        "dot(cross(float3(a, b, c), float3(4, 5, 6)), float3(1, 10, 100))",
        [(1, 2, 3, -243)],
    ),
    ("float", "float", "reflect(float2(a, b), float2(0, c)).y", [(1, -2, 1, 2)]),
    ("uint", "float", "f16tof32(a)", [(0xFFFFC000, -2), (1, 2**-24), (0x7C00, INF)]),
    ("half", "half", "a + b", [(2048, 1, 2048), (2048, 3, 2052), (65504, 65504, INF)]),
    ("double", "double", "a + b", [(1, 2**-52, 1 + 2**-52)]),
    ("uint", "double", "asdouble(a, b)", [(1, 0x3FF00000, 1 + 2**-52)]),
]

CLOSE = [
    *((f"{name}(a)", getattr(math, name)(0.3)) for name in "sin cos tan asin acos atan".split()),
    *((f"{name}(a)", getattr(math, name)(0.3)) for name in "sinh cosh tanh exp log log10".split()),
    ("pow(a, 2.5) + rsqrt(a) + sqrt(a)", 0.3**2.5 + 0.3**-0.5 + 0.3**0.5),
    ("atan2(-a, -1) + degrees(a)", math.atan2(-0.3, -1) + math.degrees(0.3)),
    ("normalize(float2(a, 0.4)).x + distance(float2(a, 1), float2(0, 0.6))", 1.1),
    ("refract(float2(0.6, -0.8), float2(0, 1), a).y", -math.sqrt(1 - 0.18**2)),
]


def program(given, result, expression, count):
    names = "".join(
        f"{given} {name} = In[{count} * i + {n}];" for n, name in enumerate("abc"[:count])
    )
    return f"""
        StructuredBuffer<{given}> In : register(t0);
        RWStructuredBuffer<{result}> Out : register(u0);
        [numthreads(1, 1, 1)] void main(uint i : SV_GroupID) {{
          {names}
          Out[i] = ({result})({expression});
        }}"""


def evaluate(target, given, result, expression, rows):
    text = program(given, result, expression, len(rows[0]))
    values, blank = np.array(rows, TYPES[given]), zeros(len(rows), TYPES[result])
    return run(text, target, [len(rows)], In=values, Out=blank)["Out"]


@builds
@pytest.mark.parametrize(
    ("given", "result", "expression", "rows"), EXACT, ids=[e[2] for e in EXACT]
)
def test_exact_results(target, given, result, expression, rows):
    expected = np.array([row[-1] for row in rows], TYPES[result])
    found = evaluate(target, given, result, expression, [row[:-1] for row in rows])
    np.testing.assert_array_equal(found, expected)
    # One lane takes the executor's path for values that all lanes share.
    assert evaluate(target, given, result, expression, [rows[0][:-1]])[0] == expected[0]


@targets
@pytest.mark.parametrize(("expression", "expected"), CLOSE, ids=[each[0] for each in CLOSE])
def test_rounded_results(target, expression, expected):
    assert evaluate(target, "float", "float", expression, [(0.3,)])[0] == pytest.approx(
        expected, 1e-6
    )


@pytest.mark.parametrize(
    ("target", "expected"), [("dxil", [0x3C00, 0x7BFF]), ("spirv", [0x3C01, 0x7C00])]
)
def test_direct3d_packs_halves_towards_zero_and_vulkan_to_the_nearest(target, expected):
    rows = [(1 + 0.75 * 2**-10,), (1e6,)]
    assert list(evaluate(target, "float", "uint", "f32tof16(a)", rows)) == expected


@targets
def test_fma_rounds_once(target):
    rows = np.random.default_rng(5).uniform(-2, 2, (200, 3))
    rows[:100, 2] = -rows[:100, 0] * rows[:100, 1]
    exact = [float(Fraction(a) * Fraction(b) + Fraction(c)) for a, b, c in rows]
    assert list(evaluate(target, "double", "double", "fma(a, b, c)", rows)) == exact


@targets
def test_minimum_precision_takes_32_bits_in_memory(target):
    text = """
        cbuffer Scale : register(b0) { min16float first, second; };
        RWStructuredBuffer<float> Out : register(u0);
        [numthreads(1, 1, 1)] void main() { Out[0] = second * first; }"""
    scale = np.array([1.5, 4], np.float32)
    assert run(text, target, Scale=scale, Out=zeros(1, np.float32))["Out"] == [6]


@targets
def test_an_instruction_that_is_not_implemented_is_never_a_pass(target):
    text = """
        RaytracingAccelerationStructure Scene : register(t0);
        RWStructuredBuffer<uint> Out : register(u0);
        [numthreads(1, 1, 1)] void main() {
          RayQuery<0> queries[2];
          queries[Out[0]].TraceRayInline(Scene, 0, 255, (RayDesc)0);
          Out[0] = queries[Out[0]].Proceed();
        }"""
    result = shader(text, target).dispatch([1], {"Scene": Scene([]), "Out": zeros(1)})
    assert [(each.code, each.severity) for each in result.findings] == [("unsupported", "error")]
    assert "RayQuery" in result.findings[0].message
    assert not result.finished
