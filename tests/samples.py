"""Small projects that many tests start from."""

PROJECT = '[project]\ntargets = ["dxil"]\ninclude_dirs = ["include"]\n'
BOTH = """[project]
include_dirs = ["include"]
[target.spirv]
layout = "dx"
shifts = { t = 0, s = 128, b = 256, u = 384 }
"""
COMMON = """#pragma once
float used(float x) { return x * 2; }
float other(float x) { return x * 3; }
float unused(float x) { return x * 4; }
"""


def endless(name):
    """A file that the compiler never finishes."""
    return f'#if __INCLUDE_LEVEL__ < 100\n#include "{name}"\n#include "{name}"\n#endif\n'


def pixel(expression, head='#include "common.hlsli"'):
    return f"{head}\nfloat4 main(float x : X) : SV_Target {{ return {expression}; }}\n"


def shader(source, extra="", stage="pixel"):
    return f'[[shader]]\nsource = "{source}"\nstage = "{stage}"\n{extra}\n'


def two_shaders(project=PROJECT):
    return {
        "shaderbuild.toml": project + shader("*.hlsl"),
        "include/common.hlsli": COMMON,
        "a.hlsl": pixel("used(x)"),
        "b.hlsl": pixel("other(x)"),
    }


def places(summary):
    return [(item["file"], item["line"], item["column"]) for item in summary.diagnostics]


def codes(summary):
    return [item["code"] for item in summary.diagnostics]
