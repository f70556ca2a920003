"""What the tests of pipelines share."""

import functools
import subprocess
from pathlib import Path

import numpy as np

from gpusim.support import SPIRV
from shaderbuild_backend_spirv import interpolants
from shaderbuild_frontend_hlsl import dxc, locate, missing
from shaderbuild_gpusim.api import Pipeline, Shader

CASES = Path(__file__).parent / "cases"
PAYLOAD = (CASES.parents[1] / "reflect" / "cases" / "payload.hlsl").read_text()

INTERPOLANTS = """
struct Varyings { float4 position : SV_Position; float2 uv : UV; float3 rows[2] : ROW; };
float2 at(float2 value, uint index) { return EvaluateAttributeAtSample(value, index); }
float2 relay(float2 value) { return at(value, 1); }
struct Targets { float4 a : SV_Target0; float4 b : SV_Target1; float4 c : SV_Target2; };
Targets main(Varyings input) {
  Targets result;
  result.a = float4(relay(input.uv), relay(input.rows[1].zx));
  for (uint row = 0; row < 2; ++row) result.b[row] = at(input.rows[row].yx, 3).x;
  result.b.zw = EvaluateAttributeSnapped(input.uv, int2(-8, 4));
  float2 uv = input.uv;
  uv = EvaluateAttributeCentroid(uv);
  result.c = float4(uv, EvaluateAttributeAtSample(input.rows[0].z, 2), 1);
  return result;
}
"""


def glslang(source, folder):
    # glslang lacks this one. At a fully covered pixel they are the same.
    source = source.replace("Centroid(uv)", "Snapped(uv, int2(0, 0))")
    (folder / "a.hlsl").write_text(source)
    command = "glslangValidator -D -Od -V -S frag -e main a.hlsl -o a.spv".split()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return (folder / "a.spv").read_bytes()


@functools.cache
def shader(text, stage, target, entry="main"):
    """`target` may be followed by flags."""
    name, *flags = target.split()
    args = ["a.hlsl", "-T", f"{stage}_6_6", "-E", entry, *flags, *SPIRV * (name == "spirv")]
    output = missing.compile(dxc.load(locate.find_dxc().path), text.encode(), args)
    assert output.ok, output.messages
    return Shader(interpolants.mend(output.data) if name == "spirv" else output.data)


def pipeline(text, target, stages="vs ps"):
    """Each stage's entry point has the stage's name."""
    return Pipeline(*(shader(text, stage, target, stage) for stage in stages.split()))


def clip_space(pixels, size, z=0.5, w=1):
    """Vertices at these places in the image."""
    x, y = (np.array(pixels, float) / size * 2 - 1).T
    return np.float32(np.stack(np.broadcast_arrays(x, -y, z, 1), axis=1) * np.reshape(w, (-1, 1)))


def codes(result):
    return [(finding.code, finding.severity) for finding in result.findings]
