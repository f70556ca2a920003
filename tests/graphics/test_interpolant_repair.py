"""`EvaluateAttribute*` builds to SPIR-V that spirv-val accepts. test_pixels.py checks the values."""

import subprocess

import pytest

from graphics.support import CASES, INTERPOLANTS, glslang
from shaderbuild_backend_spirv import interpolants

MANIFEST = 'shader = [{ source = "*.hlsl", stage = "pixel" }]\n[project]\n'
SAMPLE = (CASES / "sample_interpolant.hlsl").read_text()


def validity(binary):
    command = ["spirv-val", "--target-env", "vulkan1.3", "-"]
    return subprocess.run(command, input=binary, capture_output=True).stderr.decode()


@pytest.mark.parametrize(
    "options",
    [
        "verify = true",
        "slice = false",
        'args = ["-Od"]',
        'args = ["-HV", "2018"]\ndebug_info = true',
    ],
)
def test_every_form_builds_to_valid_spirv(project, options):
    waterfall = """float4 main(float2 uv : UV, uint key : KEY) : SV_Target {
      float x = 0;
      while (true) if (WaveReadLaneFirst(key) == key) { x = WaveActiveSum(EvaluateAttributeCentroid(uv).x); break; }
      return x;
    }"""
    sources = {"a.hlsl": SAMPLE, "b.hlsl": INTERPOLANTS, "c.hlsl": waterfall}
    project.write({"shaderbuild.toml": f'{MANIFEST}targets = ["spirv"]\n{options}', **sources})
    assert [d for d in project.build().diagnostics if d["severity"] != "note"] == []
    for name in sources:
        assert validity(project.binary(source=name)) == ""


@pytest.mark.parametrize("source", [SAMPLE, INTERPOLANTS], ids=["sample", "forms"])
def test_glslang_output_is_mended(tmp_path, source):
    broken = glslang(source, tmp_path)
    assert "expected Interpolant to be a pointer" in validity(broken)
    mended = interpolants.mend(broken)
    assert validity(mended) == ""
    assert interpolants.mend(mended) is mended


def test_a_plugin_that_runs_another_compiler_gets_the_repair(project, tmp_path):
    plugin = """
        from shaderbuild.api import Result, Stage
        from shaderbuild.hooks import hook

        @hook
        def shaderbuild_stages():
            return [Stage("prebuilt", read, ("source",), ("binary",))]

        def read(request):
            return Result({"binary": request.files.read(request.inputs["source"])})
    """
    options = 'targets = ["spirv"]\nlanguage = "prebuilt"\nplugins = ["prebuilt.py"]'
    files = {"prebuilt.py": plugin, "a.hlsl": glslang(SAMPLE, tmp_path)}
    project.write({"shaderbuild.toml": MANIFEST + options, **files}).build()
    assert validity(project.binary()) == ""


def test_what_is_not_an_interpolant_is_refused_at_its_line(project):
    arguments = ["uv * 2", "scale", "position.xy", "float2(uv.x, 1)", "key ? uv : other"]
    text = """float2 scale;
    float4 main(float4 position : SV_Position, float2 uv : UV, float2 other : B, uint key : K) : SV_Target {
      return EvaluateAttributeAtSample(%s, 1).xyxy;
    }"""
    files = {f"{n}.hlsl": text % argument for n, argument in enumerate(arguments)}
    project.write({"shaderbuild.toml": MANIFEST + 'targets = ["spirv"]', **files})
    found = project.build(status=1).diagnostics
    assert sorted((d["file"], d["line"]) for d in found) == [(name, 3) for name in files]
    assert all("`EvaluateAttributeAtSample` is not an interpolant" in d["message"] for d in found)
    assert not list(project.out.rglob("*.spv"))
