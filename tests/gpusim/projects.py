"""Small projects for the tests that drive the command."""

import json
from types import SimpleNamespace

MANIFEST = """
    [project]
    args = ["-enable-16bit-types"]
    [target.spirv]
    layout = "dx"
    shifts = { t = 0, s = 128, b = 256, u = 384 }
    [[shader]]
    source = "**/*.hlsl"
    stage = "compute"
"""
SUM = """
    StructuredBuffer<uint> Src : register(t0);
    RWStructuredBuffer<uint> Dst : register(u0);
    cbuffer Settings : register(b0) { float scale; };
    groupshared uint parts[3];
    [numthreads(3, 1, 1)] void main(uint i : SV_GroupIndex) {
      parts[i] = Src[i] * scale;
      GroupMemoryBarrierWithGroupSync();
      if (i == 0) Dst[0] = parts[0] + parts[1] + parts[2];
    }
"""
SUM_CASE = """
    [[case]]
    name = "sums a group"
    source = "sum.hlsl"
    dispatch = [1, 1, 1]
    bind.Src = { type = "uint32", data = [1, 2, 3] }
    bind.Dst = { type = "uint32", count = 1 }
    bind.Settings = { fields = { scale = 2.0 } }
    expect.Dst = { data = [12] }
"""


def summing(project):
    return project.write({"shaderbuild.toml": MANIFEST, "sum.hlsl": SUM, "sum.test.toml": SUM_CASE})


def with_cases(project, shaders, cases):
    """Both are by name: a shader's text, and the keys of its one case."""
    text = "".join(
        f'[[case]]\nname = "{name}"\nsource = "{name}.hlsl"\n{keys}\n'
        for name, keys in cases.items()
    )
    sources = {f"{name}.hlsl": source for name, source in shaders.items()}
    return project.write({"shaderbuild.toml": MANIFEST, "all.test.toml": text, **sources})


def report(project, *args, status=0):
    found = SimpleNamespace(
        **json.loads(project.run("test", "--json", *args, status=status).stdout)
    )
    found.by_name = {case["name"]: case for case in found.cases}
    return found


def codes(diagnostics):
    return sorted((each["code"], each["target"] or "") for each in diagnostics)
