"""Lavapipe draws the same images. `. .ci/lavapipe.sh` installs it."""

import importlib
import os
from pathlib import Path

import numpy as np
import pytest

from gpusim.support import targets


@pytest.fixture(scope="module")
def judge():
    if "LAVAPIPE" not in os.environ:
        pytest.skip("LAVAPIPE is not set")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        draw, driver, drawing = map(importlib.import_module, ("draw", "lavapipe", "lavapipe_draw"))
    return draw, drawing.Canvas(driver.physical_device())


def soup():
    """Twenty triangles that cross each other, the edges, both depth planes and the eye's."""
    rng = np.random.default_rng(3)
    w = rng.uniform(-0.3, 3, (60, 1))
    position = np.hstack([rng.uniform(-2, 2, (60, 2)), rng.uniform(-0.1, 1.1, (60, 1)) * abs(w), w])
    return [np.float32(position), np.float32(rng.uniform(0, 1, (60, 2)))]


@targets
@pytest.mark.parametrize(
    ("scene", "samples", "body"),
    [
        ("floor", 1, "return T.Sample(S, v.uv);"),
        ("soup", 1, "return float4(v.uv, v.position.z, 1);"),
        ("soup", 4, "return float4(v.uv, v.position.z, 1);"),
        (
            "soup",
            1,
            "if (v.uv.x < v.uv.y) discard; return abs(float4(ddx_fine(v.uv), ddy_fine(v.uv))) * 60;",
        ),
        (
            "floor",
            4,
            "return float4(EvaluateAttributeAtSample(v.uv, 1) - v.uv, EvaluateAttributeSnapped(v.uv, int2(-8, 5)) - v.uv) * 20 + 0.5;",
        ),
    ],
)
def test_our_image_is_lavapipes(judge, target, scene, samples, body):
    draw, canvas = judge
    given = (draw.FLOOR if scene == "floor" else soup(), draw.mips(), 256, samples)
    theirs = canvas.draw(*draw.compiled("spirv", body), *given)
    assert theirs.std() > 10
    assert draw.share_off(draw.ours(draw.compiled(target, body), *given), theirs) <= draw.SHARE
