"""Each hazard is built sliced and held against the plain compiler by --verify."""

import pytest

from harness import Project
from samples import BOTH, PROJECT, codes, pixel, places, shader
from shaderbuild_frontend_hlsl import dxc, locate, slicer
from shaderbuild_frontend_hlsl.slicing.unit import Unit

DEAD = "float dead(float x) { return x * 17; }\n"
OUT = "RWStructuredBuffer<float> Out : register(u7);\n"


def compute(body, head=""):
    return f"{DEAD}{OUT}{head}\n[numthreads(1, 1, 1)] void main() {{ {body} }}\n"


# Each is (source, stage, what else the [[shader]] says).
SLICED = {
    "globals": (compute("Out[0] = late;", "float4 early; float late;"), "cs", ""),
    "static assigns": (compute("Out[0] = a;", "static float a = 1; static float b = (a = 5);"), "cs", ""),
    "static increments": (compute("Out[0] = a;", "static float a = 1; static const float b = a++;"), "cs", ""),
    "static calls": (compute("", "float f() { Out[1] = 2; return 1; } static const float b = f();"), "cs", ""),
    "static calls a template": (compute("", "template<typename T> T f() { Out[1] = 2; return 1; } static float b = f<float>();"), "cs", ""),
    "static out argument": (compute("Out[0] = a;", "static float a = 1; static float b = modf(2.5, a);"), "cs", ""),
    "static operator": (compute("", "struct S { float v; float operator+(S o) { Out[1] = 3; return v; } }; static S s; static float b = s + s;"), "cs", ""),
    "operator": (compute("S s = {1}; Out[0] = s + s;", "float h(float v) { return v * 3; } struct S { float v; float operator+(S o) { return h(v); } float no() { return 1; } };"), "cs", ""),
    "overloads": (compute("Out[0] = f(1u);", "float f(float x) { return 1; } float f(uint x) { return 2; }"), "cs", ""),
    "prototype": (compute("Out[0] = f();", "float f(); float g() { return f(); } float f() { return 4; }"), "cs", ""),
    "methods": (compute("N::S s = {2}; Out[0] = s\n.\nf\n();", "namespace N { struct S { float v; float f(); float g() { return v; } float no() { return 0; } }; float S::f() { return g(); } }"), "cs", ""),
    "specialisation": (compute("B<int> b; Out[0] = b.f();", "template<typename T> struct B { float f() { return 1; } }; template<> struct B<int> { float f() { return 2; } };"), "cs", ""),
    "inheritance": (compute("D d = (D)0; Out[0] = d.f();", "struct B { float v; float f() { return 3; } }; struct D : B { float w; };"), "cs", ""),
    "enum": (compute("Out[0] = C;", "enum E { A = 4, B, C };"), "cs", ""),
    "cbuffer": (compute("Out[0] = c;", "cbuffer K : register(b1) { float4 a; float b, c; }; cbuffer No : register(b2) { float n; }"), "cs", ""),
    "implicit resource": (compute("Out[0] = B[0];", "Buffer<float> A : register(t0); Buffer<float> Z; Buffer<float> B;"), "cs", ""),
    "resource in a cbuffer": (compute("Out[0] = q[0];", "Buffer<float> A : register(t0); typedef Buffer<float> T; cbuffer C : register(b5) { T q; float z; }"), "cs", 'targets = ["spirv"]'),
    "many chunks": (compute("Out[0] = 1;\n" + "#ifdef NO\n" + "x\n" * 9 + "#endif\nOut[1] = 2;\n#if 0\n" + "x\n" * 9 + "#endif\n", "float after;"), "cs", ""),
    "implicit counter": (compute("Out[Out.IncrementCounter()] = 1;", "Buffer<float> A : register(t0);"), "cs", ""),
    "implicit globals": (compute("Out[0] = g;", "cbuffer K : register(b0) { float k; }; Buffer<float> A : register(t0); float g;"), "cs", ""),
    "globals of a struct": (compute("Out[0] = g[1].v;", "struct G { float v; }; ConstantBuffer<G> K : register(b0); Buffer<float> No : register(t0); G g[2];"), "cs", ""),
    "globals with a resource": (compute("Out[0] = g.b[0];", "Buffer<float> A : register(t0); struct G { Buffer<float> b; }; G g;"), "cs", 'targets = ["dxil"]'),
    "globals with a wrapped resource": (compute("Out[0] = g.b[0];", "Buffer<float> A : register(t0); template<typename T> struct G { T b; }; G<Buffer<float> > g;"), "cs", 'targets = ["dxil"]'),
    "globals and a typedef": (compute("Out[0] = g + t[0];", "Buffer<float> A : register(t0); typedef Buffer<float> T; T t; float g;"), "cs", ""),
    "constant index": (compute("", "static const float3 W = float3(0.2, 0.7, 0.1); static const float N = 4.0; static const float P = W[int(log2(N)) - 1];"), "cs", ""),
    "constant condition": (compute("", "static const float3 V = 1; static const float Q = 0.1; static const min16float S = Q < 0.5 ? 0.5 : V.x;"), "cs", ""),
    "constant integers": (compute("", "static const uint N = 3; static const float S = 1.0 / (1 << max(N, 2)); static const float2x2 M = matrix<float, 2, 2>(1, 2, 3, 4) * 2;"), "cs", ""),
    "constant spellings": (compute("", "static const float3 S = sqrt(1.xxx + 2.5f.xxx + 1e-2 * .5h) / -3;"), "cs", ""),
    "precise constant": (compute("Out[0] = T[0] * GAIN;", "static const float A = 3; static const float GAIN = A - A; static const precise float NO = GAIN; Buffer<float> T : register(t0);"), "cs", ""),
    "pragma": (compute("Out[0] = m._12;", "void f() {\n#pragma pack_matrix(row_major)\n}\ncbuffer K : register(b0) { float2x3 m; }"), "cs", ""),
    "push constant": (compute("Out[0] = 1;", "struct P { float v; }; [[vk::push_constant]] ConstantBuffer<P> Push : register(b0);"), "cs", ""),
    "line": (compute("Out[0] = HERE;", "// one\n\n#define HERE __LINE__\n/* two\n*/"), "cs", ""),
    "continued comment": (compute("float v = 1; // note \\\n v = 2;\n Out[0] = v;"), "cs", ""),
    "continued macro": (compute("Out[0] = M;", "#define M 1 /* a\n b */ + 2 \\\n\n"), "cs", ""),
    "undef": (compute("float K = 3; Out[0] = K;", "#undef K"), "cs", "defines = { K = 9 }"),
    "numbers": (compute("Out[0] = 1.xx.y + .5e+1 + 0x1f - -1.#INF * 0 + (2 >> 1);"), "cs", ""),
    "patch constants": (
        DEAD + "struct V { float4 p : P; }; struct C { float e[3] : SV_TessFactor; float i : SV_InsideTessFactor; };\n"
        "C constants() { C c = {1, 2, 3, 4}; return c; }\n"
        '[domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")] [outputcontrolpoints(3)]\n'
        '[patchconstantfunc("constants")] V main(InputPatch<V, 3> v, uint i : SV_OutputControlPointID) { return v[i]; }',
        "hs", "",
    ),
    "library": (
        DEAD + OUT + "struct P { float v; }; export float api(float x) { return x + 1; }\n"
        '[shader("closesthit")] void hit(inout P p, BuiltInTriangleIntersectionAttributes a) { p.v = 1; }\n'
        'TriangleHitGroup Group = { "", "hit" }; RaytracingPipelineConfig Config = { 2 };',
        "lib", 'targets = ["dxil"]',
    ),
    "root signature": (
        compute("Out[0] = 1;", '#define SLOT "u7"\n#define RS "UAV(" SLOT ")"'),
        "cs", 'targets = ["dxil"]\nargs = ["-rootsig-define", "RS"]',
    ),
}  # fmt: skip
UNSLICED = {
    "pragma macro": (compute("Out[0] = m._12;", "#define M row_major\n#pragma pack_matrix(M)\ncbuffer K : register(b0) { float2x3 m; }"), "cs", ""),
    "linkage": (DEAD, "lib", 'targets = ["dxil"]\nargs = ["-default-linkage", "external"]'),
    "preserve": (compute("", "Buffer<float> A : register(t3);"), "cs", 'targets = ["spirv"]\nargs = ["-fspv-preserve-bindings"]'),
    "reconvergence": (compute("", "Buffer<float> A : register(t3);"), "cs", 'targets = ["spirv"]\nargs = ["-fspv-enable-maximal-reconvergence"]'),
    "late tests": ("Buffer<float> A : register(t3); [[vk::early_and_late_tests]] float main() : SV_Target { return 1; }", "ps", 'targets = ["spirv"]'),
    "reservation": (compute("Out[0] = 1;"), "cs", 'targets = ["dxil"]\nargs = ["-flegacy-resource-reservation"]'),
}  # fmt: skip

# Keeps each slice where the test can read it.
SHOWS_SLICES = """
from shaderbuild.api import Result, Stage
from shaderbuild.hooks import hook

@hook
def shaderbuild_stages():
    return [Stage("show", show, needs=("slice",), makes=("shown",), optional=True)]

def show(request):
    return Result({"shown": request.inputs["slice"]}, publish={"shown": "{digest}.txt"})
"""


@pytest.fixture(scope="module")
def hazards(tmp_path_factory):
    home = tmp_path_factory.mktemp("hazards")
    project, cases = Project(home / "project", home / "cache"), SLICED | UNSLICED
    manifest = BOTH.replace("[project]", '[project]\nplugins = ["show.py"]')
    manifest += "".join(shader(f"{n}.hlsl", extra, stage) for n, (_, stage, extra) in cases.items())
    project.write({f"{name}.hlsl": case[0] for name, case in cases.items()})
    project.write({"shaderbuild.toml": manifest, "show.py": SHOWS_SLICES})
    return project, project.build("--verify", status=None)


@pytest.mark.parametrize("name", SLICED | UNSLICED)
def test_a_hazard_gives_what_the_plain_compiler_gives(hazards, name):
    project, summary = hazards
    found = [d for d in summary.diagnostics if d["file"] == f"{name}.hlsl"]
    assert [d["message"] for d in found if d["severity"] == "error"] == []
    entries = [entry for entry in project.index() if entry["source"] == f"{name}.hlsl"]
    assert entries
    for entry in entries:
        assert ("shown" in entry) == (name in SLICED)
        assert name in UNSLICED or "dead" not in (project.out / entry["shown"]).read_text()


def test_unreached_methods_types_constants_and_resources_are_dropped(hazards):
    project, _ = hazards
    for name, gone in [
        ("methods", "no ("),
        ("cbuffer", "No"),
        ("operator", "no ("),
        ("globals of a struct", "No"),
    ]:
        entry = project.artifact(source=f"{name}.hlsl", target="dxil")
        assert gone not in (project.out / entry["shown"]).read_text()


def test_a_constant_that_dxc_cannot_fold_is_kept():
    """Unused as it is, its initialiser changes how large entry points are optimised."""
    head = """#line 1 "a.hlsl"
        static const float S = 2; static const float3 V = 1; static float M = 1; enum E { A, B };
        struct R { float a; }; cbuffer K : register(b0) { float k; }
        typedef float3 C; typedef C D; typedef float F; typedef float2x2 X;
        static const C W = 1; static const F G = 1; static const vector<float, 3> U = 1;
        namespace N { static const float3 S2 = 1; } static const float S2 = 1;
        static const uint EIGHT = 8; static const int ZERO = 0; static const int HALVED = 0.5; static const float Q = 0.25;"""
    constants = """float3 x = float3(1, 2, 3) * 0.5; float3 x = -float3(1, 2, 3); float3 x = V
        ; float x = V[0]; float x = M; float x = k; R x = (R)0; float3 x = (float3)0 * 2
        ; float x = S * 2; float3 x = float3(-1, 2 * S, 3); float x[2] = { 1, (float)S }
        ; float3 x = S.xxx; float3 x = 1.0.xxx; float3 x = 1.0.xxx * 2; float x = S % 2
        ; float2 x = S > 1 ? float2(1, 2) : 0; bool2 x = float2(1, 2) == 1; R x = { 1 }
        ; D x = D(1, 2, 3); C x = C(1, 2, 3) * 2; C x = W * 2; C x = U; C x = (C)-1; C x = (C)(1) * 2
        ; F x = F(G) * (F)2; X x = X(1, 2, 3, 4); X x = X(1, 2, 3, 4) * 2; X x[1] = { X(1, 2, 3, 4) }
        ; float3 x = vector<float, 3>(1, 2, 3); float3 x = vector<float, 3>(1, 2, 3) * 2
        ; float3 x = N::S2; uint x = (unsigned int)E::B << 2; float x = sqrt(2); F x = B
        ; int x = 1 / 0; float x = 1 / 0x0; int x = 4 / (2 - 2); float x = 1.0 / S; float x = S / 0.5; int x = 4 / 2
        ; uint x = 16 / EIGHT; int x = EIGHT / ZERO; int x = 1 / HALVED; float x = ZERO / S; float x = ZERO / Q
        ; int x = 16 / EIGHT / ZERO; float x = 1 / (float)ZERO; float x = 1 / float(EIGHT)"""
    compiler = dxc.load(locate.find_dxc().path)
    for each in constants.split(";"):
        text = f"{head} static const {each};\n[numthreads(1, 1, 1)] void main() {{}}\n"
        code = compiler.disassemble(compiler.compile(text.encode(), ["-Tcs_6_6", "-fcgl"]).data)
        runs_code = "call " in code.partition("@main()")[2].partition("}\n")[0]
        assert ("x" in slicer.keep(Unit(text), "main", False).names) == runs_code, each


IDLE = """static const float TILT = 0.25; static const uint SIZE = 16; static const uint STEP = 8;
static const float3 SUN = normalize(float3(1, 2, TILT)) * 1e3f;
static const uint STEPS = SIZE / STEP;
"""


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [("0.25", ".5", "sun"), ("1, 2,", "3, 2.5,", "sun"), ("1e3f", "2.f", "sun"), ("16", "32", "steps")],
)  # fmt: skip
def test_a_computed_constant_rebuilds_only_the_shaders_that_read_it(project, old, new, changed):
    values = {"sun": "SUN.z", "steps": "STEPS", "other": "x"}
    project.write({f"{name}.hlsl": pixel(value) for name, value in values.items()})
    project.write({"shaderbuild.toml": BOTH + shader("*.hlsl"), "include/common.hlsli": IDLE})
    project.build()
    project.edit("include/common.hlsli", old, new)
    built = project.build()
    assert built.compiled == len(built.changed) == 2
    assert all(changed in path for path in built.changed)
    project.build("--verify")


@pytest.mark.parametrize(
    "constant",
    [
        "static float a = 1; static const float b = (a = TILT);",
        "static float a; static const float b = modf(TILT + 2.5, a); static const float c = a;",
        "static float a; float sqrt(float x, int n) { return a = x; } static const float b = sqrt(TILT, 1);",
        "static float a; cbuffer K : register(b0) { float k; float mad(float t) { return a = t; } }"
        "static const float b = mad(TILT);",
        "static const float3 V = 2; static const float3 b, b$ = V * TILT;\n#define a b$.x\n",
        "static float a; struct S { float v; float operator*(float x) { return a = x; } };"
        "static const S s = { 1 }; static const float b = s * TILT;",
        "static float a; struct S { float v; float x(float t) { return a = t; } };"
        "static const S s = { 1 }; static const float b = s.x(TILT);",
    ],
)
def test_a_constant_with_effects_keeps_its_values(project, constant):
    head = f"static const float TILT = 0.25; {constant}"
    manifest = PROJECT + shader("a.hlsl")
    project.write({"shaderbuild.toml": manifest, "a.hlsl": pixel("a", head)}).build()
    before = project.binary()
    project.edit("a.hlsl", "0.25", "0.75")
    project.build()
    assert project.binary() != before


def test_explain_does_not_call_a_constant_changed_when_a_shader_starts_to_read_it(project):
    project.write({"shaderbuild.toml": PROJECT + shader("a.hlsl"), "a.hlsl": pixel("x + 7", IDLE)})
    project.build()
    project.edit("a.hlsl", "x + 7", "SUN.x")
    project.build()
    said = project.run("explain").stdout
    assert "`SUN` is now used" in said and "`SUN` changed" not in said


def test_a_blanked_constant_is_checked_as_it_is_written(project):
    head = "static const float3 idle = float3(1, 2, 3) * 1.0;"
    manifest = PROJECT + shader("a.hlsl", 'args = ["-WX"]')
    project.write({"shaderbuild.toml": manifest, "a.hlsl": pixel("x", head)}).build()
    project.edit("a.hlsl", "* 1.0", "* 1e999")
    assert codes(project.build(status=1)) == ["compile-error"]


def test_verify_can_fail(project):
    spoils = SHOWS_SLICES.replace('makes=("shown",)', 'makes=("slice",)').replace(
        '{"shown": request.inputs["slice"]}, publish={"shown": "{digest}.txt"}',
        '{"slice": request.inputs["slice"].replace(b"sin", b"cos")}',
    )
    manifest = '[project]\nplugins = ["spoil.py"]\n' + shader("a.hlsl")
    project.write({"shaderbuild.toml": manifest, "spoil.py": spoils, "a.hlsl": pixel("sin(x)", "")})
    project.build()
    summary = project.build("--verify", status=1)
    assert {(d["code"], d["target"]) for d in summary.diagnostics} == {
        ("verify", "dxil"),
        ("verify", "spirv"),
    }


@pytest.mark.parametrize(
    ("old", "new"), [("M row_major", "M column_major"), ("u7)", "u7), CBV(b3)"), ("// 1", "//\n//")]
)
def test_what_preprocessed_text_hides_still_rebuilds(project, old, new):
    head = '#define RS "UAV(u7), CBV(b0)"\n// 1\ncbuffer K : register(b0) { float2x3 m; }'
    if "major" in old:
        head = "#define M row_major\n#pragma pack_matrix(M)\n" + head
    manifest = PROJECT + shader("a.hlsl", 'root_signature = "RS"', "cs")
    source = compute("Out[0] = m._12 + __LINE__;", head).replace("register(u7)", "register( u7 )")
    project.write({"shaderbuild.toml": manifest, "a.hlsl": source}).build()
    before = project.binary()
    project.edit("a.hlsl", old, new)
    project.build("--verify")
    assert b"RTS0" in before and project.binary() != before


@pytest.mark.parametrize("use", ["Out[0] = HERE;", "\n#if HERE > 6\nOut[0] = 1;\n#endif\n"])
def test_a_comment_moves_a_pasted_line_number(project, use):
    source = compute(use, "#define HERE __LI ## NE__\n// 1")
    project.write({"shaderbuild.toml": PROJECT + shader("a.hlsl", "", "cs"), "a.hlsl": source})
    project.build("--verify")
    before = project.binary()
    project.edit("a.hlsl", "// 1", "//\n//\n//")
    project.build("--verify")
    assert project.binary() != before


def test_a_shader_that_defines_a_built_in_macro_fails_as_with_the_plain_compiler(project):
    manifest = PROJECT + shader("a.hlsl", 'args = ["-WX"]')
    project.write({"shaderbuild.toml": manifest, "a.hlsl": pixel("x", "#define __FILE__ 1")})
    assert codes(project.build(status=1)) == ["compile-error"]


@pytest.mark.parametrize(("args", "shown"), [("", ["compile-warning"]), ('"-no-warnings"', [])])
def test_the_preprocessor_warns_unless_warnings_are_off(project, args, shown):
    manifest = PROJECT + shader("a.hlsl", f"args = [{args}]")
    source = pixel("K", "#define K 1\n#define K 2")
    assert codes(project.write({"shaderbuild.toml": manifest, "a.hlsl": source}).build()) == shown


UNREACHED = {
    "function": ("float f() {\n  return nope; }", (2, 10)),
    "method": ("struct S { float v;\n  float m() { return nope; } }; static S keep;", (2, 22)),
    "redefinition": ("float f() { return 1; }\nfloat f() { return 1; }", (2, 7)),
    "use before declaration": ("float f() {\n return g(); }\nfloat g() { return 1; }", (2, 9)),
    "assertion": ('// Sizes.\n_Static_assert(sizeof(float) == 5, "size");', (2, 1)),
}


@pytest.mark.parametrize(("text", "place"), UNREACHED.values(), ids=UNREACHED)
def test_an_error_that_nothing_reaches_fails_once(project, text, place):
    manifest = BOTH + shader("a.hlsl", "variants = { K = [1, 2, 3] }")
    files = {"shaderbuild.toml": manifest, "a.hlsl": pixel("K"), "include/common.hlsli": text}
    summary = project.write(files).build(status=1)
    assert (codes(summary), places(summary)) == (
        ["compile-error"],
        [("include/common.hlsli", *place)],
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [("float v;", "float w;"), ("float g(S s) { return 1; }", ""), ("namespace N", "namespace O")],
)
def test_unreached_code_is_checked_again_when_what_it_uses_changes(project, old, new):
    header = """
        namespace N { static const float k = 1; }
        struct S { float v; };
        template<typename T> float t(T s) { return g(s); }
        float g(S s) { return 1; }
        float f(S s) { return s.v + t(s) + N::k; }
    """
    files = {"shaderbuild.toml": PROJECT + shader("a.hlsl"), "a.hlsl": pixel("x")}
    project.write(files | {"include/common.hlsli": header}).build()
    project.edit("include/common.hlsli", old, new)
    assert "compile-error" in codes(project.build(status=1))
