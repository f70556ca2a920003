"""Shaders that open with one header, which is expanded once only where that gives the same text."""

import pytest

from shaderbuild_frontend_hlsl import dxc
from slices import FILLER, Slices

MANIFEST = """
[project]
targets = ["dxil"]
include_dirs = ["."]

[[shader]]
source = "a.hlsl"
stage = "ps"

[[shader]]
source = "b.hlsl"
stage = "ps"
entry = "other"
"""
LARGE = FILLER + FILLER.replace("filler", "padding")
H = '#include "h.hlsli"\n'
JOIN = "#define JOIN(a, b) a ## b\n"

# A header's code, what the second shader has before it, and more files or manifest lines.
SHARED = {
    "nothing": ("float f() { return 1; }", "", {}),
    "a macro that it cannot name": ("float f() { return 1; }", "#define ELSE_WHERE 2\n", {}),
    "code": ("float f() { return 1; }", "float early() { return 0; }\n", {}),
    "a define that it cannot name": ("float f() { return 1; }", "", {"": "defines = { Z_Z = 1 }"}),
}
APART = {
    "a macro": ("float f() { return KK; }", "#define KK 2\n", {}),
    "a continued macro": ("float f() { return KK; }", "#def\\\nine KK 2\n", {}),
    "a macro in an earlier header": ("float f() { return KK; }", '#include "g.hlsli"\n', {"g.hlsli": "#define KK 2"}),
    "a pasted macro": (JOIN + "float f() { return JOIN(K, K2); }", "#define KK2 5\n", {}),
    "a macro pasted from a number": (JOIN + "#define CAT(a, b) JOIN(a, b)\nfloat f() { return CAT(K, __SHADER_TARGET_MAJOR); }", "#define K6 5\n", {}),
    "a define": ("float f() { return KK; }", "", {"": "defines = { KK = 2 }"}),
    "a pasted define": (JOIN + "float f() { return JOIN(K, K2); }", "", {"": "defines = { KK2 = 2 }"}),
    "a flag": ("float f() { return KK; }", "", {"": 'args = ["-DKK=2"]'}),
    "the depth": ("float f() { return __INCLUDE_LEVEL__; }", '#include "g.hlsli"\n', {"g.hlsli": H}),
    "a counter": ("float f() { return __COUNTER__; }", "static const int first = __COUNTER__;\n", {}),
    "a header of its own, included first": ('#include "g.hlsli"\nfloat f() { return g(); }', '#include "g.hlsli"\n', {"g.hlsli": "#pragma once\nfloat g() { return 1; }"}),
    "a header of its own, included again": ('#include "g.hlsli"\nfloat f() { return 1; }', H + '#undef NAME\n#define NAME again\n#include "g.hlsli"\nstatic float kept = again();\n', {"g.hlsli": "float NAME() { return 1; }"}),
}  # fmt: skip


def sliced(project, monkeypatch, code, before, more):
    """Checks the slices, and says whether the second shader took the first one's expansion."""
    body = "float {}(float x : X) : SV_Target {{ return f(); }}\n"
    files = {"h.hlsli": f"#pragma once\n{LARGE}{code}\n", "a.hlsl": H + body.format("main")}
    files |= {"b.hlsl": before + H + body.format("other")} | more
    project.write({"shaderbuild.toml": MANIFEST + files.pop("", "")})
    project.write({name: text.encode() for name, text in files.items()})
    slices, sizes, compile = Slices(project, monkeypatch), [], dxc.Dxc.compile
    right = slices.clean()
    assert all(products for products, _ in right.values())

    def measured(self, text, args, *serve):
        output = compile(self, text, args, *serve)
        sizes.extend([len(output.data)] * ("-P" in args))
        return output

    monkeypatch.setattr(dxc.Dxc, "compile", measured)
    assert slices.all() == right
    return sizes[-1] < len(LARGE)


@pytest.mark.parametrize("name", SHARED | APART)
def test_what_comes_before_a_header(project, monkeypatch, name):
    assert sliced(project, monkeypatch, *(SHARED | APART)[name]) == (name in SHARED)


def test_an_opening_is_not_used_once_a_file_in_it_has_changed(project, monkeypatch):
    code = '#include "g.hlsli"\nfloat f() { return g(); }'
    assert sliced(project, monkeypatch, code, "", {"g.hlsli": "float g() { return 2; }"})
    slices = Slices(project, monkeypatch)
    slices.all()
    for name in ("a.hlsl", "b.hlsl"):
        project.edit(name, H, "#define NEW_ONE\n" + H)
    project.edit("g.hlsli", "2", "3")
    assert slices.all() == slices.clean()
