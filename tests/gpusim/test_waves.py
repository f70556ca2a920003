import math

import numpy as np
import pytest

from gpusim.support import CASES, builds, run, shader, targets, zeros
from shaderbuild_gpusim.api import BindingError

THREADS = 150  # so that each group ends in a wave that is not full
WORD = 1 << 32

# Each takes the active lanes' values by lane, and the lane that asks.
OPERATIONS = {
    "WaveGetLaneIndex()": lambda wave, me: me,
    "WaveIsFirstLane()": lambda wave, me: me == min(wave),
    "WaveReadLaneFirst(x)": lambda wave, me: wave[min(wave)],
    "WaveReadLaneAt(x, WaveActiveMax(WaveGetLaneIndex()))": lambda wave, me: wave[max(wave)],
    "WaveActiveSum(x)": lambda wave, me: sum(wave.values()),
    "WaveActiveSum(float(x))": lambda wave, me: sum(wave.values()),
    "WaveActiveProduct(x | 1)": lambda wave, me: math.prod(x | 1 for x in wave.values()),
    "WaveActiveMin(int(x) - 500)": lambda wave, me: min(wave.values()) - 500,
    "WaveActiveMax(x - 500)": lambda wave, me: max((x - 500) % WORD for x in wave.values()),
    "WaveActiveBitXor(x)": lambda wave, me: np.bitwise_xor.reduce([*wave.values()]),
    "WaveActiveAnyTrue(x > 950)": lambda wave, me: max(wave.values()) > 950,
    "WaveActiveAllTrue(x > 50)": lambda wave, me: min(wave.values()) > 50,
    "WaveActiveAllEqual(x > 200)": lambda wave, me: len({x > 200 for x in wave.values()}) == 1,
    "WaveActiveCountBits(x & 1)": lambda wave, me: sum(x & 1 for x in wave.values()),
    "WavePrefixCountBits(x & 1)": lambda wave, me: sum(x & 1 for n, x in wave.items() if n < me),
    "WavePrefixSum(x)": lambda wave, me: sum(x for n, x in wave.items() if n < me),
    "WavePrefixSum(float(x))": lambda wave, me: sum(x for n, x in wave.items() if n < me),
    "WavePrefixProduct(x | 1)": lambda wave, me: math.prod(
        x | 1 for n, x in wave.items() if n < me
    ),
    **{
        f"WaveActiveBallot(x & 1).{name}": (
            lambda wave, me, word=word: sum((x & 1) << n for n, x in wave.items()) >> 32 * word
        )
        for word, name in enumerate("xyzw")
    },
}
DXIL_ONLY = {
    "WaveMatch(x % 4).x": lambda wave, me: sum(1 << n for n in wave if wave[n] % 4 == wave[me] % 4),
    "WaveMultiPrefixSum(x, WaveMatch(x % 4))": lambda wave, me: sum(
        x for n, x in wave.items() if n < me and x % 4 == wave[me] % 4
    ),
}


@builds
@pytest.mark.parametrize("size", [4, 8, 16, 32, 64, 128])
def test_wave_operations_see_only_active_lanes(target, size):
    operations = OPERATIONS | (DXIL_ONLY if target.startswith("dxil") else {})
    count = len(operations)
    stores = "".join(f"Out[{count} * id + {n}] = {call};\n" for n, call in enumerate(operations))
    text = f"""
        StructuredBuffer<uint> In : register(t0);
        RWStructuredBuffer<uint> Out : register(u0);
        [numthreads({THREADS}, 1, 1)] void main(uint id : SV_DispatchThreadID) {{
          uint x = In[id];
          if (x % 3) {{ {stores} }}
        }}"""
    values = np.random.default_rng(size).integers(1000, size=(2, THREADS), dtype=np.uint32)
    expected = zeros((2, THREADS, count))
    for group, start in ((group, start) for group in (0, 1) for start in range(0, THREADS, size)):
        wave = {n: int(x) for n, x in enumerate(values[group, start : start + size]) if x % 3}
        for me in wave:
            expected[group, start + me] = [int(f(wave, me)) % WORD for f in operations.values()]
    found = run(text, target, [2], {"wave_size": size}, In=values, Out=np.zeros_like(expected))
    np.testing.assert_array_equal(found["Out"], expected)


@targets
def test_quads(target):
    text = """
        RWStructuredBuffer<uint4> Out : register(u0);
        [numthreads(8, 1, 1)] void main(uint i : SV_GroupIndex) {
          Out[i] = uint4(QuadReadAcrossX(i), QuadReadAcrossY(i), QuadReadAcrossDiagonal(i),
                         QuadReadLaneAt(i, 2));
        }"""
    found = run(text, target, Out=zeros((8, 4)))["Out"]
    assert found[[0, 5]].tolist() == [[1, 2, 3, 2], [4, 7, 6, 6]]


def test_derivatives_use_square_quads():
    # For SPIR-V, DXC 1.8.2405 replaces derivatives in a compute shader with 0xDEADBEEF.
    text = """
        RWStructuredBuffer<float4> Out : register(u0);
        [numthreads(4, 4, 1)] void main(uint2 p : SV_GroupThreadID, uint i : SV_GroupIndex) {
          float v = p.x * p.x * (p.y + 1);
          Out[i] = float4(ddx_fine(v), ddy_fine(v), ddx_coarse(v), ddy_coarse(v));
        }"""
    found = run(text, "dxil", Out=zeros((4, 4, 4), np.float32))["Out"]
    assert list(found[3, 3]) == [20, 9, 15, 4]


@targets
def test_lanes_meet_again_in_each_iteration_and_after_the_loop(target):
    text = """
        RWStructuredBuffer<uint2> Out : register(u0);
        [numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex) {
          uint digits = 0;
          for (uint n = 0; n <= i; ++n) {
            digits = 10 * digits + WaveActiveCountBits(true);
            if ((n + i) & 1) continue;
            Out[i].y = n;
          }
          Out[i].x = 10 * digits + WaveActiveCountBits(true);
        }"""
    assert list(run(text, target, Out=zeros((4, 2)))["Out"][:, 0]) == [44, 434, 4324, 43214]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("dxil", [3, 3, 2, 3, 3, 2, 3, 3]),
        ("spirv -Od", [3, 3, 2, 3, 3, 2, 3, 3]),
        ("spirv", [8] * 8),
    ],
)
def test_a_waterfall_loop_runs_as_it_was_compiled(target, expected):
    text = (CASES / "waterfall_count.hlsl").read_text()
    assert list(run(text, target, [1], {"wave_size": 8}, Dst=zeros(64))["Dst"][:8]) == expected


def test_a_required_wave_size_is_the_default_and_the_only_one():
    text = """
        RWStructuredBuffer<uint> Out : register(u0);
        [WaveSize(16)] [numthreads(1, 1, 1)] void main() { Out[0] = WaveGetLaneCount(); }"""
    assert run(text, "dxil", Out=zeros(1))["Out"] == [16]
    with pytest.raises(BindingError, match=r"one of \[16\], not 32"):
        shader(text, "dxil").dispatch([1], {"Out": zeros(1)}, wave_size=32)
