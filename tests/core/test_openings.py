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
G = '#include "g.hlsli"\n'
BODY = "float {}(float x : X) : SV_Target {{ return f(); }}\n"
A, B = H + BODY.format("main"), H + BODY.format("other")
QUIET = '#pragma dxc diagnostic ignored "-Wbackslash-newline-escape"\n'
WARNS = "#define FIRST(a, b) a\nfloat f() { return FIRST(1, ''); }"
JOIN = "#define JOIN(a, b) a ## b\n"

# A header's code, what the second shader has before it, and more files. Of those,
# "" is more lines for the second shader, and "[" for the project.
SHARED = {
    "nothing": ("float f() { return 1; }", "", {}),
    "a macro that it cannot name": ("float f() { return 1; }", "#define ELSE_WHERE 2\n", {}),
    "a large header inside it": (G + "float f() { return g(); }", "", {"g.hlsli": LARGE.replace("(", "_(") + "float g() { return 2; }"}),
    "an empty header inside it": (G + "float f() { return 1; }", "", {"g.hlsli": ""}),
    "code": ("float f() { return 1; }", "float early() { return 0; }\n", {}),
    "a define that it cannot name": ("float f() { return 1; }", "", {"": "defines = { Z_Z = 1 }"}),
}  # fmt: skip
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
    "a pasted line number": (JOIN + "float f() { return JOIN(__LI, NE__); }", "", {}),
    "a pasted test for a header": (JOIN + '#if JOIN(__has_, include)("g.hlsli")\nfloat f() { return 1; }\n#else\nfloat f() { return 2; }\n#endif', "", {"a.hlsl": '#include "1/a.hlsli"\nfloat main() : SV_Target { return f(); }', "1/a.hlsli": "#include <h.hlsli>", "1/g.hlsli": ";", "b.hlsl": B.replace(H, "#include <h.hlsli>\n")}),
    "a macro that is taken away": ("float f() { return __SHADER_TARGET_MAJOR; }", "#undef __SHADER_TARGET_MAJOR\nstatic int __SHADER_TARGET_MAJOR;\n", {}),
    "a macro that the first shader had": ("float f() { return KK; }", "", {"a.hlsl": "#define KK 2\n" + A, "b.hlsl": "static int KK;\n" + B}),
    "a macro that a define names": ("float f() { return KK; }", "#define LL 2\n", {"[": 'defines = { KK = "LL" }'}),
    "a macro that a flag names": ("float f() { return KK; }", "#define LL 2\n", {"[": 'args = ["-DKK=LL"]'}),
    "a macro in a continued word": ("float f() { return K\\\nL; }", "#define KL 2\n", {}),
    "a macro in a word continued after a space": (QUIET + "float f() { return K\\ \nL; }", "#define KL 2\n", {}),
    "a macro in a word continued after a tab": (QUIET + "float f() { return K\\\t\nL; }", "#define KL 2\n", {}),
    "a macro continued after a space": ("float f() { return KK; }", "#def\\ \nine KK 2\n", {"[": 'args = ["-Wno-backslash-newline-escape"]'}),
    "a macro behind a comment": ("float f() { return KK; }", "// <a//b>\n#/**/define KK 2\n", {}),
    "a warning that the first shader hid": (WARNS, "", {"a.hlsl": '#pragma dxc diagnostic ignored "-Winvalid-pp-token"\n' + A}),
    "a warning": (WARNS, "", {}),
    "a header of its own that the first shader included first": (G + "float f() { return KK; }", "static int KK;\n", {"a.hlsl": G + '#include "k.hlsli"\n' + A, "g.hlsli": "float g();", "k.hlsli": "#define KK 2"}),
    "another file by the same name": ('#include "g.hlsli"\nfloat f() { return g(); }', "", {"a.hlsl": '#include "1/a.hlsli"\n' + A, "b.hlsl": '#include "2/a.hlsli"\n' + B, **{f"{n}/a.hlsli": "#include <h.hlsli>" for n in "12"}, **{f"{n}/g.hlsli": f"float g() {{ return {n}; }}" for n in "12"}}),
    "a pasted test for it": ("float f() { return 1; }", "", {"b.hlsl": JOIN + '#if JOIN(__has_, include)("h.hlsli")\n#endif\n' + LARGE + "float other() : SV_Target { return 1; }"}),
    "a source under another root signature": ("float f() { return 1; }", "", {"b.hlsl": '#define RS "CBV(b0)"\n' + LARGE + "float other() : SV_Target { return 1; }", "": '[[shader]]\nsource = "b.hlsl"\nstage = "ps"\nentry = "other"\nroot_signature = "RS"\noutput = "signed"'}),
    "a counter": ("float f() { return __COUNTER__; }", "static const int first = __COUNTER__;\n", {}),
    "a header of its own, included first": ('#include "g.hlsli"\nfloat f() { return g(); }', '#include "g.hlsli"\n', {"g.hlsli": "#pragma once\nfloat g() { return 1; }"}),
    "a header of its own, included again": ('#include "g.hlsli"\nfloat f() { return 1; }', H + '#undef NAME\n#define NAME again\n#include "g.hlsli"\nstatic float kept = again();\n', {"g.hlsli": "float NAME() { return 1; }"}),
}  # fmt: skip


def sliced(project, monkeypatch, code, before, more):
    """Checks the slices, and says whether the second shader took the first one's expansion."""
    files = {"h.hlsli": f"#pragma once\n{LARGE}{code}\n", "a.hlsl": A, "b.hlsl": before + B} | more
    manifest = MANIFEST.replace("[project]", "[project]\n" + files.pop("[", ""))
    project.write({"shaderbuild.toml": manifest + files.pop("", "")})
    project.write({name: text.encode() for name, text in files.items()})
    slices, sizes, compile = Slices(project, monkeypatch), [], dxc.Dxc.compile
    right = slices.clean()
    assert list(right.values())[-1][0]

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
