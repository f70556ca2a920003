"""In a wave of 8 lanes with keys 0 1 2 0 1 2 0 1, each lane has 3, 3, 2, 3, 3, 2, 3, 3 peers."""

import pytest

from samples import BOTH, codes, pixel, places, shader

COUNT = "WaveActiveCountBits(true)"
MATCH = "WaveReadLaneFirst(key) == key"
LOOPS = {
    "break": f"while (true) {{ if ({MATCH}) {{ n = {COUNT}; break; }} }}",
    "return": f"for (;;) {{ if ({MATCH}) return {COUNT}; else n += 1; }}",
    "continue": f"[loop] do {{ if (!({MATCH})) continue; n = {COUNT}; break; }} while (true);",
    "flag": f"bool done = false; while (!done) {{ if ({MATCH}) {{ n = {COUNT}; done = true; }} }}",
    "calls": "while (true) { uint k; first(key, k); if (k == key) { n = count(); break; } }",
    "braceless": f"while (true) if ({MATCH}) return {COUNT};",
    "macro": f"WATERFALL(n = {COUNT})",
}
SOURCE = f"""RWStructuredBuffer<uint> Dst : register(u0);
#define WATERFALL(work) while (true) {{ if ({MATCH}) {{ work; break; }} }}
void first(uint key, out uint k) {{ k = WaveReadLaneFirst(key); }}
uint count() {{ return {COUNT}; }}
template<typename T> T peers(T key) {{
  uint n = 0;
  LOOP
  return n;
}}
[numthreads(8, 1, 1)] void main(uint id : SV_DispatchThreadID) {{ Dst[id] = peers(id % 3); }}
"""
CASE = """[[case]]
name = "{0}"
source = "{0}.hlsl"
dispatch = [1, 1, 1]
wave_sizes = [8]
bind.Dst = {{ type = "uint32", count = 8 }}
expect.Dst.data = [3, 3, 2, 3, 3, 2, 3, 3]
"""


def waterfalls(project, options):
    project.write({f"{name}.hlsl": SOURCE.replace("LOOP", loop) for name, loop in LOOPS.items()})
    manifest = BOTH + shader("*.hlsl", options, "cs")
    return project.write(
        {"shaderbuild.toml": manifest, "a.test.toml": "".join(map(CASE.format, LOOPS))}
    )


def test_the_simulator_catches_the_unguarded_loops(project):
    summary = waterfalls(project, "guard_wave_loops = false").build(status=1)
    wrong = " ".join(d["message"] for d in summary.diagnostics if d["code"] == "unexpected-value")
    assert [name for name in LOOPS if f"`{name}`" not in wrong] in ([], ["continue"])


@pytest.mark.parametrize("options", ["verify = true", "slice = false", "debug_info = true"])
def test_guarded_loops_give_the_right_counts(project, options):
    summary = waterfalls(project, options).build()
    assert {(d["code"], d["severity"]) for d in summary.diagnostics} == {("wave-loop", "note")}
    assert {(file, line) for file, line, _ in places(summary)} == {(f"{n}.hlsl", 7) for n in LOOPS}
    assert ("break.hlsl", 7, 3 + LOOPS["break"].index("break")) in places(summary)


@pytest.mark.parametrize(
    "loop",
    [
        "for (uint i = 0; i < 4; ++i) { if (WaveActiveAllTrue(key < i)) break; n += 1; }",
        "uint k = WaveReadLaneFirst(key); while (true) { if (++n > key) { n += k; break; } }",
        f"for (uint i = 0; i < 4; ++i) {{ switch (key) {{ case 1: n += {COUNT}; break; }} }}",
        f"while (n < 9) {{ n += {COUNT}; for (;;) {{ if (++n > key) {{ n *= 2; break; }} }} }}",
        "for (uint i = 0; i < 4; ++i) { if (count() > i) break; n += 2; }",
    ],
    ids=[
        "no work",
        "no wave in the loop",
        "a switch's break",
        "an inner loop's break",
        "a call in the condition",
    ],
)
def test_near_misses_keep_dxcs_bytes(project, loop):
    unreached = f"uint never(uint key) {{ uint n; {LOOPS['break']} return n; }}"
    manifest = '[project]\ntargets = ["spirv"]\n' + shader("a.hlsl", "slice = false", "cs")
    project.write(
        {"shaderbuild.toml": manifest, "a.hlsl": SOURCE.replace("LOOP", loop) + unreached}
    )
    assert project.build().diagnostics == []
    plain = project.dxc("a.hlsl", "-T", "cs_6_6", "-spirv", "-fspv-target-env=vulkan1.3")
    assert project.binary() == plain.data


def test_where_no_repair_is_safe_the_suggested_rewrite_builds(project):
    head = "#define MAJOR row_major\n#pragma pack_matrix(MAJOR)\n"
    source = head + SOURCE.replace("LOOP", LOOPS["break"])
    files = {
        "shaderbuild.toml": BOTH + shader("a.hlsl", stage="cs"),
        "a.test.toml": CASE.format("a"),
    }
    (found,) = project.write(files | {"a.hlsl": source}).build(status=1).diagnostics
    assert (found["code"], found["line"], found["target"]) == ("wave-loop", 9, "spirv")
    project.write({"a.hlsl": source.replace("break;", found["help"].split("`")[1] + "break;")})
    assert project.build().diagnostics == []


def test_a_warning_after_a_guard_keeps_its_column(project):
    head = f"float2 f(uint key, float4 v) {{ for (;;) {{ if ({MATCH}) {{ v += {COUNT}; break; }} }} return v; }}"
    files = {
        "shaderbuild.toml": BOTH + shader("a.hlsl"),
        "a.hlsl": pixel("f(1 + uint(x), x).xyxy", head),
    }
    summary = project.write(files).build()
    assert codes(summary) == ["wave-loop", "compile-warning"]
    assert places(summary)[1] == ("a.hlsl", 1, head.rindex("v;") + 1)
