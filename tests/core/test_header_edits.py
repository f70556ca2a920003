"""Edits to large shared headers, where unaffected shaders are neither preprocessed nor sliced."""

import random

import pytest

from shaderbuild_frontend_hlsl import dxc, slicer
from slices import FILLER, Slices
from watching import Watch

# Each list holds the forms that one place of a file may take. The first builds, and some do not.
FILES = {
    "base.hlsli": [
        ["", "float outside_guard();"],
        ["#ifndef BASE\n#define BASE"],
        ["#define SCALE 2", "#define SCALE 3", "#define SCALE 2\n#define SPARE 1"],
        ["#ifndef KIND\n#define KIND float\n#endif"],
        ["", "#pragma pack_matrix(row_major)", "float4 loose;", "static float ran = sin(1) + 1;"],
        ["Texture2D<float> Map : register(t0);", "Texture2D<float> Map;", "Texture2D<float> Map : register(t0), More : register(t9);"],
        ["static const float LIMIT = 4;", "static const float LIMIT = 5;", "static const float2 LIMIT = float2(1, 2) * 2;", "static const float2 LIMIT = float2(1, 2.5) * 2;", ""],
        ["struct Inner { float a; float b; };", "struct Inner { float a; };", "struct Inner { float b; float a; };", "struct Inner { float a, b; Texture2D t; };"],
        ["struct Outer { Inner inner; };"],
        ["struct Op { float v; };", "struct Op { float v; Op operator+(Op o) { o.v += v; return o; } };"],
        ["struct Thing {\nfloat v;"],
        ["float used() { return v * 2; }", "float used() {\nreturn v * 3;\n}"],
        ["float spare() { return v; }", "float spare() {\nfloat w = v;\nreturn w;\n}", "float spare() { return w; }", ""],
        ["", "float added() { return 1; }", "float w;"],
        ["};"],
        ["float common(float x) { return x * SCALE; }", "float common(float x) {\nreturn x * SCALE + 1;\n}", "float common(float x) { return x * __COUNTER__; }"],
        ["float rare(float x) { return x + 1; }", "float rare(float x) { return x + LIMIT.x; }", "float rare(float x) { return nothing; }"],
        ["float dead(float x) { return x; }", "float dead(float x) {\nKIND k = x;\nreturn k.y;\n}", "float dead(float x) {\nreturn x * SCALE;\n}", "float dead(float x, float y) { return x; }", "float dead(float x) { Op o; return x; }", "float dead(float x) { return x; "],
        ["", "float fresh() { return 0; }", "float saturate(Inner i) { return i.a; }", "float later() { return 0; }", "float main() { return 0; }", "float common(Inner i) { return 0; }"],
        ["template<typename T> float first(T t) { return t.a; }", "template<typename T> float first(T t) { return t.c; }"],
        ["namespace N { float inside() { return 1; }\n}", "namespace N {\n}\nfloat inside() { return 1; }"],
        ["float warns(float4 x) { float3 y = x; return y.x; }", "\n\nfloat warns(float4 x) {\nfloat3 y = x; return y.x; }"],
        ["#if WIDE\nfloat chosen() { return 1; }\n#else\nfloat chosen() { return 2; }\n#endif", "#if WIDE\nfloat chosen() { return no; }\n#else\nfloat chosen() { return 2; }\n#endif"],
        [FILLER],
        ["#endif"],
    ],
    "later.hlsli": [
        ['#include "base.hlsli"'],
        ["float later() { Outer o; return o.inner.b; }", "float later() { return dead(1); }", "float later() { return N::inside(); }", "float later() { Inner i; return first(i); }"],
        ["", "static const float ALIAS = LIMIT.x;", "struct Holder { float f() { return dead(1); } };\nstatic Holder holder = (Holder)0;"],
        ["float after(Thing t) { return t.spare(); }", "float after(Thing t) { return 0; }"],
    ],
}  # fmt: skip
SHADERS = {
    "common": ("", "base", "common(x)"),
    "twin": ("", "base", "common(x) + 1"),
    "rare": ("", "base", "rare(x) + saturate(x)"),
    "method": ("", "later", "((Thing)x).used()"),
    "warns": ("", "later", "warns(x) + Map[uint2(x, x)]"),
    "vector": ("#define KIND float2\n", "base", "common(x)"),
}
MANIFEST = """
[project]
targets = ["dxil"]

[[shader]]
source = "*.hlsl"
stage = "ps"

[[shader]]
source = "common.hlsl"
stage = "ps"
variants = { WIDE = [1] }
targets = ["spirv"]
"""


class Headers:
    def __init__(self, project, seed):
        self.project, self.rng, self.chosen = project, random.Random(seed), {}
        self.places = [(f, n) for f in FILES for n, forms in enumerate(FILES[f]) if forms[1:]]
        for name, (before, header, value) in SHADERS.items():
            text = f'{before}#include "{header}.hlsli"\n#include "base.hlsli"\n'
            text += f"float main(float x : X) : SV_Target {{ return {value}; }}\n"
            project.write({f"{name}.hlsl": text})
        project.write({"shaderbuild.toml": MANIFEST})
        self.write()

    def write(self):
        for file, places in FILES.items():
            forms = (each[self.chosen.get((file, n), 0)] for n, each in enumerate(places))
            self.project.write({file: "\n".join(forms).encode()})

    def edit(self):
        # Few places differ from the first form at once, or nearly every state would fail.
        if len(self.chosen) > 2:
            del self.chosen[self.rng.choice(sorted(self.chosen))]
        file, number = place = self.rng.choice(self.places)
        self.chosen[place] = self.rng.randrange(len(FILES[file][number]))
        self.write()


@pytest.mark.parametrize("seed", range(2))
def test_slices_are_those_of_a_run_that_remembers_nothing(project, monkeypatch, seed):
    headers, failed = Headers(project, seed), set()
    slices = Slices(project, monkeypatch)
    for _ in range(40):
        found = slices.all()
        assert found == slices.clean(), headers.chosen
        failed |= {not products for products, _ in found.values()}
        headers.edit()
    assert failed == {True, False}


@pytest.mark.parametrize(
    ("old", "new", "sliced"),
    [
        ("return x + 1;", "float y = x;\nreturn y + 2;", 1),
        ("float spare() { return v; }", "float spare() {\nreturn -v;\n}", 0),
        ("float rare(", "struct New { int n; };\nfloat fresh(New n) { return 0; }\nfloat rare(", 0),
    ],
)
def test_only_the_shaders_that_an_edit_reaches_are_sliced(project, monkeypatch, old, new, sliced):
    Headers(project, 0)
    slices, calls, sizes = Slices(project, monkeypatch), [], []
    slices.all()
    project.edit("base.hlsli", old, new)
    keep, compile = slicer.keep, dxc.Dxc.compile
    monkeypatch.setattr(slicer, "keep", lambda *args: calls.append(1) or keep(*args))
    monkeypatch.setattr(
        dxc.Dxc, "compile", lambda *args: sizes.append("-P" in args[2]) or compile(*args)
    )
    slices.all()
    assert len(calls) == sliced
    # Of seven artifacts: those that start with each header, with KIND, and with WIDE.
    assert sum(sizes) == 4


def test_builds_are_as_clean_ones_after_each_edit(project):
    headers = Headers(project, 3)
    project.build()
    for _ in range(4):
        headers.edit()
        twin = project.clean()
        ours, clean = project.build(status=None), twin.build(status=None)
        assert (ours.status, ours.diagnostics) == (clean.status, clean.diagnostics), headers.chosen
        assert ours.status or project.outputs() == twin.outputs(), headers.chosen


SPY = """
from shaderbuild_frontend_hlsl import slicer

def keep(*args, keep=slicer.keep):
    open("../sliced", "w").close()
    return keep(*args)

slicer.keep = keep
"""


def test_a_watch_slices_nothing_for_saves_in_quick_succession(project):
    Headers(project, 0)
    project.write({"spy.py": SPY})
    project.edit("shaderbuild.toml", "[project]", '[project]\nplugins = ["spy.py"]')
    sliced = project.root.parent / "sliced"
    with Watch(project) as watch:
        (warning,) = watch.next().diagnostics
        sliced.unlink()
        for line in range(warning["line"] + 1, warning["line"] + 4):
            project.edit("base.hlsli", "float dead(", f"float new{line}();\nfloat dead(")
            watch.next(lambda built, line=line: [d["line"] for d in built.diagnostics] == [line])
        assert not sliced.exists()


def test_an_error_that_only_one_shaders_macros_cause_is_found_in_code_that_none_reaches(project):
    Headers(project, 0)
    project.build()
    project.edit(
        "base.hlsli", "dead(float x) { return x; }", "dead(float x) { KIND k = x; return k.x; }"
    )
    assert project.build().compiled == 0
    project.edit("base.hlsli", "return k.x;", "return Map.mips[k][uint2(0, 0)] + (k ? 1 : 0);")
    errors = [each for each in project.build(status=1).diagnostics if each["severity"] == "error"]
    assert {each["variants"] for each in errors} == {"vector.hlsl"}


def test_a_warning_follows_its_line_when_code_above_it_grows(project):
    Headers(project, 0)
    (before,) = project.build().diagnostics
    project.edit(
        "base.hlsli", "float dead(float x) { return x; }", "float dead(float x)\n{\nreturn x;\n}"
    )
    built = project.build()
    assert (built.compiled, built.diagnostics) == (0, [before | {"line": before["line"] + 3}])


def test_the_first_error_is_not_buried_under_those_that_it_causes(project):
    Headers(project, 0)
    project.edit("base.hlsli", "filler0(float x) {", "filler0(float x) {{")
    found = project.build("--target", "spirv", status=1).diagnostics
    assert [each["severity"] for each in found].count("error") == 20
    assert "more errors follow" in found[-1]["help"]
