"""Lavapipe is the judge. `. .ci/lavapipe.sh` installs it; GPUSIM_SEEDS runs more shaders."""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest

from gpusim.random_shaders import GROUPS, OUTPUTS, THREADS, generate
from gpusim.support import compile_text, zeros
from shaderbuild_backend_spirv.module import parse, string_words
from shaderbuild_gpusim.api import Shader

EXTENSION = "SPV_NV_shader_subgroup_partitioned"
SEEDS = range(int(os.environ.get("GPUSIM_SEEDS", 24)))


@pytest.fixture(scope="module")
def lavapipe():
    if "LAVAPIPE" not in os.environ:
        pytest.skip("LAVAPIPE is not set")
    driver = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "lavapipe.py"))
    physical = driver["physical_device"]()
    yield driver["Device"](physical), driver["wave_size"](physical)


def portable(binary):
    """DXC 1.8.2405 asks for an NVIDIA extension with any wave arithmetic, and never uses it."""
    module = parse(binary)
    unused = {("OpCapability", (5297,)), ("OpExtension", string_words(EXTENSION))}
    module.instructions = [i for i in module.instructions if (i.op, i.operands) not in unused]
    return module.to_bytes()


@pytest.mark.parametrize("seed", SEEDS)
def test_we_agree_with_lavapipe(lavapipe, seed):
    device, wave_size = lavapipe
    waves = seed % 2 == 1
    text, flags = generate(seed, waves), ["-T", "cs_6_6", *["-Od"] * (seed % 3 == 0)]
    source = np.random.default_rng(seed).integers(1 << 32, size=64, dtype=np.uint32)
    bind = {"Src": source, "Dst": zeros(GROUPS * THREADS * OUTPUTS), "Sums": zeros(8)}
    binaries = [portable(compile_text(text, *flags, "-spirv", "-fspv-target-env=vulkan1.3"))]
    _, expected, sums = device.dispatch(binaries[0], GROUPS, list(bind.values()))
    assert expected.any()
    # DXC moves wave operations differently for each target, so only the others must agree.
    for binary in binaries if waves else [*binaries, compile_text(text, *flags)]:
        result = Shader(binary).dispatch([GROUPS], bind, wave_size=wave_size)
        assert result.findings == [], text
        np.testing.assert_array_equal(result["Dst"], expected, text)
        np.testing.assert_array_equal(result["Sums"], sums, text)
