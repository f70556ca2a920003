"""Edits after which a shortcut could differ from a clean build, one for each thing it must see."""

import re

import pytest

from shaderbuild_frontend_hlsl.slicing import expansions, runs, unaffected
from slices import FILLER, Slices

H, G = '#include "h.hlsli"\n', '#include "g.hlsli"\n'
T = "template<typename T>"


def main(value="x"):
    return f"\nfloat main(float x : X) : SV_Target {{ return {value}; }}\n"


# «old|new» marks the edit. A name ends in .hlsl, or else is a header's. `a.hlsl` has a default.
STILL_BUILD = {
    "two expansions of a header swap lines in the first only": {
        "h": "«A\nB|B2\nA2»",
        "a.hlsl": f"#define A float f() {{ return 1; }}\n#define A2 A\n#define B float d();\n#define B2 B\n{H}"
        "#undef A\n#undef B\n#undef A2\n#undef B2\n#define A float g() { return 1; }\n#define B2 A\n#define B float e();\n#define A2 B\n" + H + main("f() + g()"),
    },
    "a counter": {"h": "float f() { return «0|__COUNTER__»; }", "a.hlsl": H + main("__COUNTER__")},
    "a counter in a macro": {"h": "#define N __COUNTER__\nfloat f() { return «0|N»; }", "a.hlsl": H + main("N")},
    "a pasted counter": {"h": "#define N __COUN ## TER__\nfloat f() { return «0|N»; }", "a.hlsl": H + main("N")},
    "a pasted pragma operator": {
        "h": '#define P _Prag ## ma\n«P("dxc diagnostic ignored \\"-Winvalid-pp-token\\"")|»\nfloat f();',
        "g": "#define M(a, b) a\nfloat g() { return M(1, ''); }", "a.hlsl": H + G + main(),
    },
    "a directive": {"h": "#define K «1|2»", "a.hlsl": H + main("K")},
    "a directive after a form feed": {"h": "\f#define K 1\nfloat f();", "g": "float g() { return «K|K + 1»; }", "a.hlsl": H + G + main("g()")},
    "a continued line of code": {"h": "#if 0\nx \\\n#else\n#define K 1\n#endif", "g": "static float K;\nfloat g() { return «K|K + 1»; }", "a.hlsl": H + G + main("g()")},
    "a preprocessor warning": {"h": "#define K 1\n#define K 2\nfloat f() { return «1|2»; }"},
    "a line above a preprocessor warning": {"h": "«|float f();»\n#define K 1\n#define K 2\nfloat g();"},
    "a warning in another header": {"h": "float f() { return «1|2»; }", "g": "float g();\n#warning old\nfloat e();", "a.hlsl": H + G + main()},
    "a warning in the source alone": {"h": "float f() { return «1|2»; }", "b.hlsl": H + "float g();\n#warning old\n" + main()},
    "a new warning from code": {"h": "#define M(a, b) a\nfloat g() { return «1|M(1, '')»; }"},
    "a warning from code that stays": {"h": "float f() { return «1|2»; }", "g": "#define M(a, b) a\nfloat g() { return M(1, ''); }", "a.hlsl": H + G + main()},
    "macros of the source": {"h": "float f() { return «K|K + 1»; }", "a.hlsl": "#define K 1\n" + H + main("f()"), "b.hlsl": "#define K 2\n" + H + main("f()")},
    "macros of another header": {
        "h": "float f() { return «K|K + 1»; }", "1/g": "#define K 1", "2/g": "#define K 2",
        "a.hlsl": main(), "1/a.hlsl": G + H + main("f()"), "2/a.hlsl": G + H + main("f()"),
    },
    "a source that includes itself": {
        "h": "float f() { return «K|K + 1»; }",
        **{f"{n}.hlsl": f'#ifdef AGAIN\n{H}#define K {k}\n#else\n#define AGAIN\n#define K {k}\n#include __FILE__\n{main("f()")}#endif' for n, k in ("a1", "b2")},
    },
    "the source's name": {"h": "«float f();|_Static_assert(1, __BASE_FILE__);»", "b.hlsl": H + main()},
    "an edit to the source": {"h": "", "a.hlsl": H + main("«1|2»"), "b.hlsl": H + main("«1|3»")},
    "sources that end in a header": {"h": main("«K|K + 1»"), "a.hlsl": "#define K 1\n" + H, "b.hlsl": "#define K 2\n" + H},
    "a kept function": {"h": "«|export float f() { return 1; }»"},
    "a library's shader": {"h": '«|[shader("compute")] [numthreads(1, 1, 1)] void f() {}»'},
    "a stray semicolon": {"h": "float f() { return 1; }«|;»"},
    "a line above a used function": {"h": "«|float d();»\nfloat f() { return 1; }", "a.hlsl": H + main("f()")},
    "a method that comes to use operators": {
        "h": "struct O { O operator+(O o) { return o; } };\nstruct S { int v; void m() { «|O o;» } };",
        "a.hlsl": H + "static S s = (S)0;" + main(),
    },
    "a method that comes to use operators, above a static": {"h": "struct O { O operator+(O o) { return o; } };\nstruct S { int v; void m() { «|O o;» } };\nstatic S s = (S)0;"},
    "a pragma operator": {"h": '«|_Pragma("once")»\n_Static_assert(1, "");', "b.hlsl": H + "float g();\n#define ONE\n" + G + main(), "g": "#pragma once\n" + H},
    "a directive in a comment": {"h": "/* <a//b>\n#define K 1\n*/", "g": "static float K;\nfloat g() { return «K|K + 1»; }", "a.hlsl": H + G + main("g()")},
    "code after a guard": {"h": "#ifndef G\n#define G\n#endif\n«|_Static_assert(1, \"\");»", "b.hlsl": H + H + main()},
    "code before a guard": {"h": "«|_Static_assert(1, \"\");»\n#ifndef G\n#define G\n#endif", "b.hlsl": H + H + main()},
    "a test for a header": {"h": '#if __has_include("g.hlsli")\n#define K 1\n#else\n#define K 2\n#endif\nfloat f() { return «K|K + 1»; }', "1/g": "", "1/a.hlsl": H + main("f()"), "2/a.hlsl": H + main("f()")},
    "a name in another case": {"h": "float f() { return «1|2»; }", "b.hlsl": H.replace("h.", "H.") + main("f()"), "c.hlsl": H.replace("h.", "H.") + main("f()")},
    "odd spellings of a path": {"é/h": "float f(«int|bool» x);", "a.hlsl": "".join(f'#include "{way}h.hlsli"\n' for way in ("é/", "./é//", "é/../é/")) + main()},
    "defines and stages": {"h": "export float f() { return «1|D + __SHADER_TARGET_STAGE»; }"},
    "two pieces from one line": {"h": "A«|\n» B", "a.hlsl": f"#define A float f() {{ return 1; }}\n#define B\n{H}#undef A\n#undef B\n#define A\n#define B float g() {{ return 1; }}\n{H}" + main("f() + g()")},
    "an entry point that was missing": {"h": "«|" + main() + "»", "a.hlsl": main(), "b.hlsl": H},
    "a pragma that moves past a type": {"h": "«|#pragma pack_matrix(row_major)»\nstruct S { float2x2 m; };\nstruct R {};\n«#pragma pack_matrix(row_major)|»", "a.hlsl": H + main("sizeof(S)")},
    "a uniform that moves past a type": {"h": "«|float u;»\nstruct S { int m; };\nstruct R {};\n«float u;|»", "a.hlsl": H + main("sizeof(S)")},
    "a line marker": {"h": "float f() { return «1|2»; }", "a.hlsl": "#line 40\n" + H + main("f()")},
    "an include inside a function": {"h": "float f() {\n" + G + "}", "g": "return «1|2»;", "a.hlsl": H + main("f()")},
    "an include inside a struct": {"h": "struct S {\n" + G + "};", "g": "float a«|, b»;", "a.hlsl": H + main("sizeof(S)")},
    "the entry point": {"h": main("«x|-x»"), "a.hlsl": H},
    "the root signature": {"h": '#define RS "CBV(«b0|b1»)"'},
    "a resource": {"h": "«|Buffer<float> A;»\nBuffer<float> B;", "a.hlsl": H + main("B[0]")},
    "a uniform": {"h": "«|float a;»\nfloat b;", "a.hlsl": H + main("b")},
    "a constant that stops folding": {"h": "static const float«|2» K = 1;\nstatic const float L = K;"},
    "a constant that stops folding later code": {"h": "static const float«|2» K = 1;", "a.hlsl": H + "static const float L = K;" + main()},
    "a type that comes to hold a resource": {
        "h": "struct I { float a; «|Texture2D t;» };\nBuffer<float> No : register(t0);",
        "a.hlsl": H + "struct O { I i; }; ConstantBuffer<O> B : register(b0);" + main("B.i.a"),
    },
}  # fmt: skip
BREAK = {
    "a body": {"h": "float f() { return «1|no»; }"},
    "a name that later code takes": {"h": "«|struct f {};»", "a.hlsl": H + "struct f {};" + main()},
    "a field, through a function's result": {"h": "struct S { float «a|b»; };\nS get();", "a.hlsl": H + "float f() { return get().a; }" + main()},
    "a template's body": {"h": f"{T} float g(T t) {{ return t«|.no»; }}", "a.hlsl": H + "float f() { return g(1.0); }" + main()},
    "a template's new method": {"h": f"{T} struct B {{ T v; void m(T t) {{}}\n«|void m(int t) {{}}» }};", "a.hlsl": H + "void f() { B<int> b; }" + main()},
    "a struct that was declared ahead": {"h": "struct S;\ntypedef S Alias;\nstruct S { float «a|b»; };\nfloat f(Alias s) { return s.a; }"},
    "a specialisation after a use": {"h": f"{T} T g(T t) {{ return t; }}\nint f() {{ return g((int)1); }}\n«|template<> int g(int t) {{ return 0; }}»"},
    "a kept specialisation after a use": {"h": f"{T} T g(T t) {{ return t; }}\nint f() {{ return g((int)1); }}\n«|template<> int g(int t) {{ return 0; }}»", "a.hlsl": H + main("g(x)")},
    "a use before a specialisation": {"h": f"{T} T g(T t) {{ return t; }}\nint f() {{ return «1|g((int)1)»; }}", "a.hlsl": H + "template<> int g(int t) { return 0; }" + main()},
    "a use before an overload in later code": {"h": f"struct S {{ int a; }};\nvoid late(S s) {{}}\n{T} void g(T t) {{ late(t); }}\nvoid f(S s) {{ «|g(s);» }}", "a.hlsl": H + "void late(S s, int more = 0) {}" + main()},
    "a template defined after a use": {"h": f"{T} T g(T t);\nint f() {{ return g((int)1); }}\n{T} T g(T t) {{ return t«|.no»; }}"},
    "a template defined in later code": {"h": f"{T} T g(T t);\nvoid f() {{ «|g((int)1);» }}", "a.hlsl": H + f"{T} T g(T t) {{ return t.no; }}" + main()},
    "a function that a template calls, after a use": {"h": f"struct S {{ int a; }};\n{T} void g(T t) {{ late(t); }}\nvoid f(S s) {{ g(s); }}\n«void late(S s) {{}}|»"},
    "a function that a template calls, after a use through an alias": {"h": f"struct S {{ int a; }};\n{T} struct B {{ void m(T t) {{ late(t); }} }};\ntypedef B<S> A;\nvoid f(A a, S s) {{ a.m(s); }}\n«void late(S s) {{}}|»"},
    "a function that a template calls, before a use": {"h": f"struct S {{ int a; }};\n{T} void g(T t) {{ late(t); }}\nvoid late(S s«|, int more») {{}}\nvoid f(S s) {{ g(s); }}"},
    "a template's body, under a function's result": {"h": f"{T} struct B {{ float m(T t) {{ return t«|.no»; }} }};", "a.hlsl": H + "float f(B<int> b) { return b.m(1); }" + main()},
    "a parameter after a brace": {"h": "float g(int v = '{'«, int w = 0|») { return 0; }", "a.hlsl": H + "float f() { return g(1, 2); }" + main()},
    "a macro call left open": {"h": "#define M(a) a\nfloat f() { return M(1«)|»; }"},
    "a brace left open": {"h": "float f() { return 1; «}|»"},
    "a namespace": {"h": "namespace «N|O» { float g() { return 1; } }", "a.hlsl": H + "float f() { return N::g(); }" + main()},
}  # fmt: skip
MANIFEST = """
[project]
targets = ["dxil"]
include_dirs = ["."]

[[shader]]
source = "**/*.hlsl"
stage = "ps"
root_signature = "RS"
defines = { D = 1 }

[[shader]]
source = "a.hlsl"
stage = "lib"
variants = { D = [1, 2] }
output = "library{variant}"
"""


@pytest.mark.parametrize("name", STILL_BUILD | BREAK)
def test_an_edit_and_its_undoing_give_the_slices_of_a_clean_build(project, monkeypatch, name):
    case = {"a.hlsl": H + main()} | (STILL_BUILD | BREAK)[name]

    def write(side):
        for file, text in case.items():
            text = re.sub(r"«(.*?)\|(.*?)»", side, text, flags=re.DOTALL)
            if file.endswith(".hlsl"):
                project.write({file: f'#include "filler.hlsli"\n{text}'.encode()})
            else:
                project.write({f"{file}.hlsli": text.encode()})

    project.write(
        {
            "shaderbuild.toml": MANIFEST,
            "filler.hlsli": f"#pragma once\n{FILLER}export void kept() {{}}",
        }
    )
    write(r"\1")
    slices = Slices(project, monkeypatch)
    for side, builds in [(r"\1", True), (r"\2", name in STILL_BUILD), (r"\1", True)]:
        write(side)
        assert project.dxc("a.hlsl", "-T", "ps_6_6", "-DD=1").ok == builds
        found = slices.all()
        assert found == slices.clean()
        assert all(products for products, _ in found.values()) == builds or "itself" in name


def started(project, monkeypatch, files, manifest=MANIFEST):
    project.write({"shaderbuild.toml": manifest, "a.hlsl": H + main("f()"), **files})
    slices = Slices(project, monkeypatch)
    slices.all()
    return slices


def test_an_edit_made_again_under_other_macros_is_expanded_again(project, monkeypatch):
    files = {"h.hlsli": FILLER + G + "float f() { return K; }", "g.hlsli": "#define K 1"}
    slices = started(project, monkeypatch, files)
    edit, undo = ("h.hlsli", "return K;", "return -K;"), ("h.hlsli", "return -K;", "return K;")
    for step in (edit, undo, ("g.hlsli", "1", "2"), edit):
        project.edit(*step)
        assert slices.all() == slices.clean()


def test_dropped_code_is_checked_under_each_shaders_flags(project, monkeypatch):
    entry = '[[shader]]\nsource = "{}.hlsl"\nstage = "ps"\nargs = [{}]\n'
    manifest = (
        '[project]\ntargets = ["dxil"]\n' + entry.format("a", "") + entry.format("b", '"-WX"')
    )
    files = {"h.hlsli": FILLER + "float f() { return 1; }", "b.hlsl": H + main("f()")}
    slices = started(project, monkeypatch, files, manifest)
    project.edit("h.hlsli", "float f()", "float2 cut(float3 v) { return v; }\nfloat f()")
    assert [bool(products) for products, _ in slices.all().values()] == [True, False]


def test_any_one_entry_may_be_evicted(project, monkeypatch):
    files = {"h.hlsli": FILLER + G + "float f() { return 1; }", "g.hlsli": "float g(int x);"}
    manifest = MANIFEST.rpartition("[[shader]]")[0]
    slices = started(project, monkeypatch, files, manifest)
    project.edit("g.hlsli", "float g(int x);", "float g(int x);\nfloat e();")
    right, get, asked = slices.clean(), slices.store.get, []

    def rebuilt(lost):
        """In a new worker, which leaves the store as it was."""
        for module, name in [(runs, "_texts"), (expansions, "_shared"), (unaffected, "_edits")]:
            monkeypatch.setattr(module, name, {})
        slices.store.get = lambda key: asked.append(key) or (None if key == lost else get(key))
        return slices.all()

    slices.store.put = lambda *_: None
    assert rebuilt(None) == right and len(asked) > 5
    for key in set(asked):
        assert rebuilt(key) == right
