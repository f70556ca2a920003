"""`shaderbuild trace`. Every expected value is worked out from the shader's text."""

import textwrap

import pytest

from gpusim.projects import report
from harness import Project
from inspect_support import by_target, data, values

MANIFEST = """
    [target.spirv]
    shifts = { t = 0, s = 128, b = 256, u = 384 }

    [[shader]]
    source = "*.hlsl"
    stage = "compute"
"""
NAMES = """
    #include "lib/twice.hlsli"
    enum Mode { Off, On = 5 };
    struct Base { uint id; };
    struct Inner { int k[2]; };
    struct Thing : Base { Inner inner; Mode mode; bool ok;
      void bump(uint by) { id += by; } };
    struct Totals { float a[2]; uint n; };
    struct Pair { float2 a; int b; };
    static Totals totals;
    groupshared Pair pairs[4];
    groupshared uint visits;
    RWStructuredBuffer<Pair> Dst;
    StructuredBuffer<int> Src[2];
    [numthreads(4, 1, 1)]
    void main(uint3 id : SV_DispatchThreadID) {
      Thing t;
      t.id = id.x;
      t.inner.k[id.x & 1] = -3;
      t.mode = On;
      t.ok = id.x > 1;
      t.bump(10);
      float2x3 m = float2x3(1, 2, 3, 4, 5, id.x);
      int x = Src[0][id.x];
      for (int i = 0; i < 2; i++)
        twice(x, Src[1]);
      totals.a[id.x & 1] = 2.5;
      totals.n = 4;
      pairs[id.x & 3].a = float2(x, 0.5);
      Pair local[2];
      local[id.x & 1].b = x + 1;
      if (id.x & 1)
        x = -x;
      visits = 0;
      InterlockedAdd(visits, 2);
      Dst[id.x].b = x + t.id + t.inner.k[id.x & 1] + t.ok + (t.mode == On) + totals.n;
      Dst[id.x].a = mul(m, float3(totals.a[id.x & 1], local[id.x & 1].b, pairs[id.x & 3].a.y));
    }
"""
TWICE = """
    void twice(inout int v, StructuredBuffer<int> b) {
      v = v * 2 + b[0];
    }
"""
CASES = """
    [[case]]
    name = "names"
    source = "names.hlsl"
    dispatch = [2]
    bind.Dst = { type = "int32", count = 24 }
    bind.Src = [{ type = "int32", data = [1, 2, 3, 4, 5, 6, 7, 8] }, { type = "int32", data = [-1] }]
"""


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    home = tmp_path_factory.mktemp("named")
    files = {"names.hlsl": NAMES, "lib/twice.hlsli": TWICE, "a.test.toml": CASES}
    manifest = MANIFEST.replace("shifts", 'layout = "dx"\n    shifts')
    return Project(home / "project", home / "cache").write(files | {"shaderbuild.toml": manifest})


@pytest.fixture(scope="module")
def traces(named):
    return by_target(named, "--case", "names", "--thread", "7")


@pytest.fixture(params=["dxil", "spirv"])
def trace(request, traces):
    return traces[request.param]


def one_case(project, shader, case, manifest=MANIFEST):
    header = '[[case]]\nname = "it"\nsource = "a.hlsl"\n'
    return project.write(
        {"shaderbuild.toml": manifest, "a.hlsl": shader, "a.test.toml": header + case}
    )


def test_members_bases_and_arrays_have_their_source_names(trace):
    assert ("id.x", 7) in values(trace, 15)
    assert values(trace, 17) == [("t.id", 7)]
    assert values(trace, 18) == [("t.inner.k[1]", -3)]
    assert values(trace, 19) == [("t.mode", 5)]
    assert values(trace, 20) == [("t.ok", True)]
    assert values(trace, 30) == [("local[1].b", 30)]


def test_static_and_groupshared_globals(trace):
    assert values(trace, 26) == [("totals.a[1]", 2.5)]
    assert values(trace, 27) == [("totals.n", 4)]
    assert values(trace, 28) == [("pairs[3].a.x", 29), ("pairs[3].a.y", 0.5)]
    assert values(trace, 34) == [("visits", 8)]


def test_a_member_function_changes_its_object(trace):
    assert values(trace, 21) == [("by", 10)]
    assert values(trace, 6) == [("this.id", 17)]
    assert values(trace, 6, "caller") == [("t.id", 17)]


def test_an_inout_parameter_in_a_header_at_each_round_of_a_loop(trace):
    assert values(trace, 24) == [("i", 0), ("i", 1), ("i", 2)]
    assert values(trace, 2, file="lib/twice.hlsli") == [("v", 15), ("v", 29)]
    assert values(trace, 2, "caller", "lib/twice.hlsli") == [("x", 15), ("x", 29)]
    # DXC goes on calling it `v` after the function has returned.
    assert values(trace, 32) == [("x", -29)]


def test_resources_are_named_by_element(trace):
    assert values(trace, 23, "read") == [("Src[0][7]", 8)]
    assert values(trace, 2, "read", "lib/twice.hlsli") == [("Src[1][0]", -1)] * 2
    assert values(trace, 35, "write") == [("Dst[7].b", -29 + 17 - 3 + 1 + 1 + 4)]
    assert values(trace, 36, "write") == [("Dst[7].a.x", 64), ("Dst[7].a.y", 163.5)]
    assert trace["notes"] == []


def test_what_only_one_targets_debug_info_has(traces):
    cells = [(f"m[{n // 3}][{n % 3}]", value) for n, value in enumerate([1, 2, 3, 4, 5, 7])]
    assert values(traces["spirv"], 22) == cells
    assert values(traces["dxil"], 23, "held") == cells
    assert values(traces["spirv"], 25) == [("b", "Src[1]")] * 2


SPLIT = """
    struct None {};
    struct Two : None { int a[2]; int b[2]; };
    struct Nest { float2x3 m; Two first; Two second[2]; };
    static Two fixed[2];
    RWStructuredBuffer<float> Dst; Buffer<float2> Src;
    [numthreads(1, 1, 1)] void main(uint z : SV_GroupID) {
      Nest n[2];
      n[z + 1].m[0][1] = z + 1;
      n[z + 1].first.b[z] = z + 2;
      n[z + 1].second[z].a[z + 1] = z + 3;
      fixed[1].b[0] = z + 4;
      float2 texel = Src[z];
      float2 swapped = z;
      swapped.yx = texel;
      Dst[0] = n[z + 1].m[0][1] + n[z + 1].first.b[z] + n[z + 1].second[z].a[z + 1]
        + fixed[1].b[0] + dot(swapped, texel);
    }
"""


def test_variables_that_dxc_splits_by_member(project):
    one_case(project, SPLIT, "bind.Dst.count = 1\nbind.Src.data = [[5, 6]]")
    for trace in by_target(project, "-k", "it").values():
        assert [sorted(values(trace, n, file="a.hlsl")) for n in (8, 9, 10, 11, 12, 14)] == [
            [("n[1].m[0][1]", 1)],
            [("n[1].first.b[0]", 2)],
            [("n[1].second[0].a[1]", 3)],
            [("fixed[1].b[0]", 4)],
            [("texel.x", 5), ("texel.y", 6)],
            [("swapped.x", 6), ("swapped.y", 5)],
        ]


def test_an_enum_has_its_name_only_where_its_type_is_certain(project):
    shader = """
        enum Mode { Off, On = 5, Next, Bit = 1 << 4, Sum = On + 4, After, Less = -1 };
        RWStructuredBuffer<int> Dst;
        struct Item { Mode modes[2]; };
        int other(int n) { int first = n, shared_name = n + 5; return first + shared_name; }
        [numthreads(1, 1, 1)] void main(uint id : SV_DispatchThreadID) {
          Mode a = (Mode)(id + 6), b = Off;
          Mode shared_name = (Mode)(id + 16);
          Mode c = (Mode)(id - 1);
          Mode d = (Mode)(id + 17);
          Item item; item.modes[id] = Bit;
          Mode x = (Mode)(id + 5); int2 v = id + 5;
          Dst[0] = a + b + c + d + shared_name + other(id) + item.modes[id] + x + v.x + v.y;
        }
    """
    one_case(project, shader, "bind.Dst.count = 1")
    for trace in by_target(project, "-k", "it").values():
        texts = {(s["line"], v["name"]): v["text"] for s in trace["steps"] for v in s["values"]}
        assert [texts[key] for key in [(6, "a"), (8, "c"), (9, "d")]] == ["Next", "Less", "17"]
        assert (texts[10, "item.modes[0]"], texts[4, "shared_name"]) == ("Bit", "5")
        assert texts[11, "v.x"] == "5"


def test_active_lanes_follow_the_branch(trace):
    lanes = {step["line"]: step["lanes"] for step in trace["steps"]}
    assert (lanes[31], lanes[32], lanes[33]) == ([0, 1, 2, 3], [1, 3], [0, 1, 2, 3])


def test_text_shows_only_the_lines_that_the_thread_runs(named):
    text = named.run("trace", "-k", "nam", "--thread", "2,0,0", "--lines", "28-33").stdout
    assert text.count("names.hlsl:28: pairs[id.x & 3].a = float2(x, 0.5);\n") == 2
    assert text.count("pairs[2].a.xy = (9.0, 0.5)\n") == 2
    assert "x = -x" not in text and "names.hlsl:27" not in text


def test_an_instruction_range_selects_the_same_steps_again(named, traces):
    (step,) = (step for step in traces["dxil"]["steps"] if step["line"] == 35)
    span = "{}-{}".format(*step["instructions"])
    args = ("-k", "names", "--thread", "7", "--target", "dxil")
    assert by_target(named, *args, "--instructions", span)["dxil"]["steps"] == [step]
    cut = by_target(named, *args, "--limit", "3")["dxil"]
    assert cut["steps"] == traces["dxil"]["steps"][:3]
    assert cut["omitted"] == len(traces["dxil"]["steps"]) - 3


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-k", "nemes"], "did you mean `names`"),
        (["-k", "names", "--thread", "8"], "no thread 8,0,0: it dispatches 8 x 1 x 1"),
        (["-k", "names", "--thread", "x"], "--thread takes 1 to 3 numbers"),
        (["-k", "names", "--pixel", "0,0"], "runs compute shaders: use --thread"),
        (["-k", "names", "--lines", "9-3"], "--lines takes a number or an ascending range"),
        (["-k", "names", "--wave-size", "5"], "the wave size must be one of"),
        (["-k", "names", "-D", "A=1"], "no variant with A=1"),
        (["-k", "names", "--compare", "--target", "dxil"], "both dxil and spirv"),
    ],
)
def test_bad_usage(named, args, message):
    assert message in named.run("trace", *args, status=2).stderr


def test_a_shader_that_does_not_build_says_why(project):
    one_case(project, "[numthreads(1, 1, 1)] void main() { nothing(); }", "")
    assert "undeclared identifier 'nothing'" in project.run("trace", "-k", "it", status=1).stderr


def test_a_stored_trace_serves_other_ranges_until_its_files_change(project):
    shader = """
        #include "factor.hlsli"
        RWStructuredBuffer<int> Dst;
        [numthreads(1, 1, 1)] void main(uint id : SV_DispatchThreadID) {
          int n = (id + FROM_PROJECT) * FACTOR;
          Dst[0] = n + FROM_TARGET;
        }
    """
    manifest = f"""
        project = {{ targets = ["dxil"], defines.FROM_PROJECT = 2 }}
        target.dxil.defines.FROM_TARGET = 1{MANIFEST}"""
    one_case(project, shader, "bind.Dst.count = 1", manifest)
    project.write({"factor.hlsli": "#define FACTOR 3"})

    def shown(*args):
        (trace,) = data(project, "-k", "it", *args)["traces"]
        return [(v["name"], v["value"]) for step in trace["steps"] for v in step["values"]]

    assert shown("--lines", "4") == [("n", 6)]
    # No worker could so much as start within this limit.
    project.edit("shaderbuild.toml", "project = {", "project = { memory_limit = 1,")
    assert shown("--lines", "5") == [("Dst[0]", 7)]
    project.edit("shaderbuild.toml", " memory_limit = 1,", "")
    # The binary that ships stays the same.
    project.edit("factor.hlsli", "3", "3\n#define n renamed")
    assert shown("--lines", "4") == [("renamed", 6)]


def test_max_steps_is_for_the_binary_that_ships(project):
    shader = """
        RWStructuredBuffer<int> Dst;
        [numthreads(1, 1, 1)] void main() {
          int4 sum = 0;
          [loop] for (int i = 0; i < Dst[0]; i++) { int4 a = i, b = a, c = b, d = c; sum += d; }
          Dst[0] = sum.x;
        }
    """
    one_case(project, shader, "bind.Dst.data = [20]\nmax_steps = 400\nexpect.Dst.data = [190]")
    assert report(project).diagnostics == []
    for trace in by_target(project, "-k", "it").values():
        assert (trace["notes"], values(trace, 5, "write", "a.hlsl")) == ([], [("Dst[0]", 190)])


def test_doubtful_values_are_left_out(project):
    shader = """
        RWStructuredBuffer<float> Dst; StructuredBuffer<float> Unbound;
        struct Bits { uint low : 4; uint high : 4; };
        [numthreads(2, 1, 1)] void main(uint id : SV_DispatchThreadID) {
          row_major float2x2 turned = float2x2(1, 2, 3, id);
          float dead = Unbound[id] + 1;
          Bits bits = (Bits)0; bits.high = id;
          float live = turned[0][1] + bits.high + id * SCALE;
          float2 part; part.x = id; float2 copy = part;
          Dst[id] = live * copy.x;
        }
    """
    manifest = MANIFEST + "    variants = { SCALE = [1, 10] }"
    one_case(project, shader, 'bind.Dst = { type = "float32", count = 2 }', manifest)
    for trace in by_target(project, "-k", "it", "--thread", "1", "-D", "SCALE=10").values():
        seen = {v["name"]: v["value"] for step in trace["steps"] for v in step["values"]}
        assert seen["live"] == seen["Dst[1]"] == 13
        assert not [name for name in seen if name.startswith(("dead", "bits"))]
        assert seen["copy.x"] == 1 and "copy.y" not in seen
        assert seen.get("turned[0][1]", 2) == 2


def test_a_parameter_that_changes_is_not_shown_at_the_call(project):
    shader = """
        RWStructuredBuffer<int> Dst;
        int doubled(int n, int by) {
          n <<= 1;
          return n * by;
        }
        [numthreads(1, 1, 1)] void main(uint id : SV_DispatchThreadID) {
          Dst[0] = doubled(2, id + 3);
        }
    """
    one_case(project, shader, 'bind.Dst = { type = "int32", count = 1 }')
    for trace in by_target(project, "-k", "it").values():
        at_call = dict(values(trace, 7, file="a.hlsl"))
        assert (at_call["by"], at_call.get("n", 2)) == (3, 2)


def test_a_parameter_that_changes_is_not_shown_a_line_early(project):
    shader = """
        RWStructuredBuffer<int> Dst;
        int f(int p) {
          int next = p + 1;
          p = next;
          return p * next;
        }
        [numthreads(1, 1, 1)] void main(uint z : SV_GroupID) { Dst[0] = f(z + 5); }
    """
    for trace in by_target(one_case(project, shader, "bind.Dst.count = 1"), "-k", "it").values():
        assert values(trace, 3, file="a.hlsl") == [("next", 6)]


def test_compare_finds_the_line_that_reads_a_differently_laid_out_buffer(project):
    shader = """
        struct Item { float3 a; float3 b; };
        RWStructuredBuffer<float> Dst; StructuredBuffer<Item> Src;
        [numthreads(4, 1, 1)] void main(uint id : SV_DispatchThreadID) {
          float first = Src[0].a.x;
          float second = 0;
          if (id == 2)
            second = Src[0].b.x;
          Dst[id] = first + second;
        }
    """
    case = f"""
        bind.Dst = {{ type = "float32", count = 4 }}
        bind.Src = {{ type = "float32", data = {list(range(24))} }}
    """
    manifest = MANIFEST + '    severity.layout-mismatch = "off"'
    found = data(one_case(project, shader, case, manifest), "-k", "it", "--compare", status=1)
    parting = found["parting"]
    assert (found["invocation"], parting["file"], parting["line"]) == ("thread 2,0,0", "a.hlsl", 7)
    # A float3 takes 12 bytes in DXIL, and is aligned to 16 in SPIR-V.
    assert {t: v["value"] for t, v in parting["values"].items()} == {"dxil": 3, "spirv": 4}


def test_compare_finds_a_variable_before_the_write_that_it_spoils(project):
    shader = """
        RWStructuredBuffer<int> Dst;
        #ifdef __spirv__
        #define STEP(i) (i == 2 ? 5 : 1)
        #else
        #define STEP(i) 1
        #endif
        [numthreads(4, 1, 1)] void main(uint id : SV_DispatchThreadID) {
          int sum = 0;
          for (uint i = 0; i < id; i++)
            sum += STEP(i);
          Dst[id] = sum * 2;
        }
    """
    one_case(project, shader, 'bind.Dst = { type = "int32", count = 4 }')
    text = project.run("trace", "-k", "it", "--compare", status=1).stdout
    assert "a.hlsl:10: the targets first part at `sum`, in thread 3,0,0" in text
    assert "dxil: sum = 3\n  spirv: sum = 7" in text
    (found,) = report(project, status=1).diagnostics
    assert (found["code"], found["file"], found["line"]) == ("target-mismatch", "a.hlsl", 10)
    assert "`sum` of thread 3,0,0, which is 3 in DXIL and 7 in SPIR-V" in found["message"]
    project.edit("a.hlsl", "int sum = 0;", "// A comment\nint sum = 0;")
    assert "a.hlsl:11: error[target-mismatch]" in project.run("build", status=1).stderr


@pytest.mark.parametrize(("expression", "right"), [("mode + 0.5", 5.5), ("(float)mode", 5)])
def test_an_enum_that_dxc_takes_for_a_floats_bits(project, expression, right):
    shader = f"""
        enum Mode {{ Off, On = 5 }};
        RWStructuredBuffer<float> Dst; StructuredBuffer<uint> Src;
        [numthreads(1, 1, 1)] void main() {{
          Mode mode = (Mode)Src[0];
          float level = {expression};
          Dst[0] = level * 2;
        }}
    """
    one_case(project, shader, "bind.Src.data = [5]\nbind.Dst.count = 1")
    (found,) = report(project, status=1).diagnostics
    assert (found["code"], found["file"], found["line"]) == ("target-mismatch", "a.hlsl", 5)
    assert f"`level` of thread 0,0,0, which is {right}" in found["message"]


APART = """
    RWStructuredBuffer<uint> Dst;
    #ifdef __spirv__
    #define BY 3
    #else
    #define BY 2
    #endif
    [numthreads(1, 1, 1)] void main() {
      uint sum = 1;
      for (uint i = Dst[0]; i < 500; i++)
        sum = sum * BY + i;
      Dst[0] = sum;
    }
"""


@pytest.mark.parametrize(
    ("change", "codes", "said"),
    [
        ("parting._STEPS = 20_000", ["target-mismatch"], "its line is slow to find"),
        ("twin.compiled = lambda *_: os._exit(3)", ["compiler-crash", "target-mismatch"], "`Dst`"),
    ],
)
def test_a_mismatch_outlives_the_search_for_its_line(project, change, codes, said):
    plugin = f"import os\nfrom shaderbuild_trace import parting, twin\n{change}\n"
    manifest = '[project]\nplugins = ["change.py"]' + textwrap.dedent(MANIFEST)
    one_case(project, APART, "bind.Dst.count = 1", manifest).write({"change.py": plugin})
    found = {each["code"]: each for each in report(project, status=1).diagnostics}
    assert sorted(found) == codes and said in found["target-mismatch"]["message"]


def test_a_mismatch_in_a_late_group_sees_what_earlier_groups_wrote(project):
    shader = """
        RWStructuredBuffer<uint> Dst;
        #ifdef __spirv__
        #define BY 3
        #else
        #define BY 2
        #endif
        [numthreads(64, 1, 1)] void main(uint id : SV_DispatchThreadID) {
          if (id == 0) Dst[0] = 5;
          if (id != 40000) return;
          uint scaled = Dst[0] * BY;
          Dst[1] = scaled;
        }
    """
    manifest = MANIFEST + '    severity.data-race = "off"'
    one_case(project, shader, "dispatch = [2000]\nbind.Dst.count = 2", manifest)
    parting = data(project, "-k", "it", "--compare", "--thread", "40000", status=1)["parting"]
    assert (parting["line"], [each["value"] for each in parting["values"].values()]) == (
        10,
        [10, 15],
    )


def test_compare_is_not_misled_by_the_order_of_arguments(project):
    shader = """
        RWStructuredBuffer<int> Dst;
        int triple(int n) { int tripled = n * 3; return tripled; }
        [numthreads(1, 1, 1)] void main(uint id : SV_DispatchThreadID) {
          int most = max(triple(id + 1), triple(id + 2));
        #ifdef __spirv__
          most += 1;
        #endif
          Dst[0] = most;
        }
    """
    one_case(project, shader, 'bind.Dst = { type = "int32", count = 1 }')
    parting = data(project, "-k", "it", "--compare", status=1)["parting"]
    assert (parting["line"], parting["name"]) == (8, "Dst[0]")


def test_compare_passes_where_the_targets_agree(named):
    found = data(named, "-k", "names", "--compare", "--thread", "7")
    assert (found["mismatches"], found["parting"]) == ([], None)


def test_accesses_by_descriptor(project):
    shader = """
        Texture2D<float> Maps[4]; SamplerState Near; Texture2D<float> Dropped;
        RWStructuredBuffer<float> Dst; AppendStructuredBuffer<uint> Log; StructuredBuffer<uint> Src[];
        [numthreads(4, 1, 1)] void main(uint id : SV_DispatchThreadID) {
          float a = Maps[NonUniformResourceIndex(id & 2)].SampleLevel(Near, 0.5, 0);
          uint b = Src[NonUniformResourceIndex(id)][0];
          Dst[id] = a + b;
          if (b == 9) Log.Append(id);
        }
    """
    case = """
        bind.Maps = [MAP, MAP, MAP, MAP]
        bind.Dropped = MAP
        bind.Near = { sampler = {} }
        bind.Src = [{ type = "uint32", data = [1] }, { type = "uint32", data = [2], index = 2 }]
        bind.Dst = { type = "float32", count = 3 }
        bind.Log = { type = "uint32", count = 4 }
    """.replace("MAP", '{ type = "float32", size = [1, 1], data = [1] }')
    targets = by_target(one_case(project, shader, case), "-k", "it", "--accesses", key="accesses")
    assert len(targets) == 2
    for found in targets.values():
        assert {
            (d["name"], d["index"]): sorted((u["kind"], u["line"], u["count"]) for u in d["uses"])
            for d in found["descriptors"]
        } == {
            ("Dropped", None): [],
            ("Dst", None): [("written", 6, 3), ("written out of bounds", 6, 1)],
            ("Log", None): [],
            ("Log's counter", None): [],
            ("Maps", 0): [("sampled", 4, 2)],
            ("Maps", 1): [],
            ("Maps", 2): [("sampled", 4, 2)],
            ("Maps", 3): [],
            ("Near", None): [("sampled", 4, 4)],
            ("Src", 0): [("read", 5, 1)],
            ("Src", 1): [("not bound", 5, 1)],
            ("Src", 2): [("read", 5, 1)],
            ("Src", 3): [("out of range", 5, 1)],
        }


def test_accesses_in_a_heap(project):
    shader = """
        [numthreads(1, 1, 1)] void main() {
          ByteAddressBuffer from = ResourceDescriptorHeap[0];
          RWByteAddressBuffer to = ResourceDescriptorHeap[3];
          to.Store(0, from.Load(0));
        }
    """
    case = "bind.ResourceDescriptorHeap = [" + '{ type = "uint32", data = [1] },' * 4 + "]"
    one_case(project, shader, case, "[project]\ntargets = ['dxil']" + MANIFEST)
    text = project.run("trace", "-k", "it", "--accesses").stdout
    assert "Heap[0]\n    read by compute #" in text and "Heap[3]\n    written by compute #" in text
    assert "ResourceDescriptorHeap[1-2]: never touched" in text


def test_a_store_at_a_varying_index_is_seen_at_a_fixed_one(project):
    shader = """
        RWStructuredBuffer<int> Out;
        [numthreads(1, 1, 1)] void main() {
          int a[2] = { 1, 2 };
          a[Out[0]] = 5;
          int x = a[0] + 10 * a[1];
          Out[0] = x;
        }"""
    one_case(project, shader, "bind.Out.data = [1]")
    (trace,) = by_target(project, "-k", "it", "--target", "spirv").values()
    assert values(trace, 5, file="a.hlsl") == [("x", 51)]


def test_a_parameter_that_changes_first_thing_in_a_branch(project):
    shader = """
        RWStructuredBuffer<int> Out;
        void note(int p) {
          if (p & 1) {
            p = 3;
            Out[0] += p;
          }
        }
        [numthreads(1, 1, 1)] void main() { note(Out[0]); }"""
    one_case(project, shader, "bind.Out.data = [1]")
    (trace,) = by_target(project, "-k", "it", "--target", "dxil").values()
    assert values(trace, 5, "held", "a.hlsl") == [("p", 3)]
