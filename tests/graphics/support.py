"""What the tests of pipelines share."""

import subprocess
from pathlib import Path

CASES = Path(__file__).parent / "cases"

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
  input.uv = EvaluateAttributeCentroid(input.uv);
  result.c = float4(input.uv, EvaluateAttributeAtSample(input.rows[0].z, 2), 1);
  return result;
}
"""


def glslang(source, folder):
    # glslang lacks this one. At a fully covered pixel they are the same.
    source = source.replace("Centroid(input.uv)", "Snapped(input.uv, int2(0, 0))")
    (folder / "a.hlsl").write_text(source)
    command = "glslangValidator -D -Od -V -S frag -e main a.hlsl -o a.spv".split()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return (folder / "a.spv").read_bytes()
