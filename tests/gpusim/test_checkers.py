"""Each fault is beside its near misses. `// !` marks the line that a finding must name."""

import numpy as np
import pytest

from gpusim.support import shader, targets, zeros

HEADER = """
StructuredBuffer<uint> In : register(t0);
Buffer<uint> Table[4] : register(t1);
globallycoherent RWStructuredBuffer<uint> Out : register(u0);
RWStructuredBuffer<uint> Flags : register(u1);
RWTexture2D<uint> Picture : register(u2);
groupshared uint lds[64];
groupshared uint total; RWByteAddressBuffer Raw : register(u3); cbuffer Lights : register(b0) { uint4 near[4]; uint4 after; uint4 far[4]; float2x2 turn; };
#define SYNC GroupMemoryBarrierWithGroupSync();
[numthreads(64, 1, 1)]
void main(uint id : SV_DispatchThreadID, uint i : SV_GroupIndex, uint group : SV_GroupID) {
"""
BIND = {
    "In": np.arange(128, dtype=np.uint32),
    "Table": [zeros(1), zeros(1), None, zeros(1)],
    "Out": zeros(128),
    "Flags": zeros(2),
    "Picture": zeros((2, 64)),
    "Raw": zeros(256),
    "Lights": {},
}

FAULTS = {
    "a misaligned load": ("misaligned-access", "Raw", "Out[id] = Raw.Load(2 * id); // !"),
    "a misaligned store": ("misaligned-access", "Raw", "Raw.Store(4 * id + 1, id); // !"),
    "a misaligned atomic": ("misaligned-access", "Raw", "Raw.InterlockedAdd(In[2], 1); // !"),
    "a misaligned vector": ("misaligned-access", "Raw", "Out[id] = Raw.Load4(2 * id).w; // !"),
    "a misaligned word beside a half": (
        "misaligned-access",
        "Raw",
        "Out[id] = Raw.Load<uint16_t>(2 * id); \n Out[id] += Raw.Load(In[2]); // !",
    ),
    "an index into the next member": ("out-of-bounds", "Lights", "Out[id] = near[i % 5].y; // !"),
    "read after write": ("data-race", "lds", "lds[i] = id; \n Out[id] = lds[63 - i]; // !"),
    "write after read": (
        "data-race",
        "lds",
        "lds[i] = id; SYNC uint x = lds[63 - i]; \n lds[i] = x + 1; // ! \n SYNC Out[id] = lds[0];",
    ),
    "write after its own read and another's": (
        "data-race",
        "total",
        "total = 1; SYNC Out[id] = total; \n if (i == 63) total = 7; // ! \n SYNC Out[id] += total;",
    ),
    "different values": ("data-race", "total", "total = i; // ! \n SYNC Out[id] = total;"),
    "a fence without a sync": (
        "data-race",
        "lds",
        "lds[i] = id; GroupMemoryBarrier(); \n Out[id] = lds[i ^ 1]; // !",
    ),
    "a fence and an atomic that nobody waits on": (
        "data-race",
        "lds",
        "total = 0; SYNC lds[i] = id; GroupMemoryBarrier(); uint n; InterlockedAdd(total, 1, n); \n Out[id] = n + lds[63 - i]; // !",
    ),
    "a sync for the other kind of memory": (
        "data-race",
        "Out",
        "Out[id] = i + 1; SYNC \n if (i == 0) Flags[group] = Out[id + 1]; // !",
    ),
    "two groups, whatever the barriers": (
        "data-race",
        "Out",
        "AllMemoryBarrierWithGroupSync(); \n Out[i] = id; // !",
    ),
    "reading what atomics update": (
        "data-race",
        "total",
        "total = 0; SYNC InterlockedAdd(total, 1); \n Out[id] = total; // !",
    ),
    "a reset that races with atomics": (
        "data-race",
        "Flags",
        "if (id == 0) Flags[0] = 9; \n InterlockedAdd(Flags[0], 1); // !",
    ),
    "a write past a buffer": ("out-of-bounds", "Out", "Out[id + 1] = 1; // !"),
    "a read before a buffer": ("out-of-bounds", "In", "Out[id] = In[id - 1]; // !"),
    "an offset that wraps": ("out-of-bounds", "In", "Out[id] = In[id + 0x40000000]; // !"),
    "a write past groupshared": (
        "out-of-bounds",
        "lds",
        "lds[i + 1] = 1; // ! \n SYNC Out[id] = lds[1];",
    ),
    "a used read past groupshared": (
        "out-of-bounds",
        "lds",
        "lds[i] = 1; SYNC \n Out[id] = lds[i + 1]; // !",
    ),
    "a descriptor past its array": (
        "out-of-bounds",
        "Table",
        "Out[id] = Table[3 + group][0]; // !",
    ),
    "a descriptor that is not bound": (
        "out-of-bounds",
        "Table",
        "Out[id] = Table[2 * group][0]; // !",
    ),
    "groupshared never written": (
        "uninitialized-read",
        "lds",
        "if (i < 63) lds[i] = 1; SYNC \n uint x = lds[63 - i]; // ! \n Out[id] = 2 * x + 1;",
    ),
    "what only another group wrote": (
        "uninitialized-read",
        "total",
        "if (group == 0) total = In[1]; SYNC \n Out[id] = total; // !",
    ),
    "an atomic on what was never written": (
        "uninitialized-read",
        "total",
        "InterlockedAdd(total, 1); // ! \n SYNC Out[id] = total;",
    ),
    "undefined through memory and a wave": (
        "uninitialized-read",
        "total",
        "lds[i] = i ? 1 : total; // ! \n SYNC Out[id] = WaveActiveSum(lds[63 - i]);",
    ),
    "a branch on it": ("uninitialized-read", "lds", "if (lds[i] > 3) // ! \n Out[id] = 1;"),
    "a local array": (
        "uninitialized-read",
        None,
        "uint own[4]; own[i % 4] = id; \n Out[id] = own[In[id] % 3]; // !",
    ),
    "a variable set on one path": (
        "uninitialized-read",
        "Out",
        "uint x; for (uint n = 0; n < In[id]; ++n) x = In[n]; \n Out[id] = x; // !",
    ),
    "an inactive lane": (
        "uninitialized-read",
        "Out",
        "if (i > 0) \n Out[id] = WaveReadLaneAt(id, 0); // !",
    ),
    "a barrier in a branch": ("divergent-barrier", "", "if (i < 32) { \n SYNC // ! \n }"),
    "a barrier after a return": ("divergent-barrier", "", "if (id > 99) return; \n SYNC // !"),
    "a barrier in a ragged loop": (
        "divergent-barrier",
        "",
        "for (uint n = i; n < In[100]; n += 64) { \n SYNC // ! \n }",
    ),
    "an index that varies": ("non-uniform-index", "Table", "Out[id] = Table[i & 1][0]; // !"),
    "a loop that never ends": (
        "step-limit",
        "",
        "uint x = In[id]; \n while (x != 127) Out[id] = x = In[x] | 2; // !",
    ),
}

HARMLESS = {
    "aligned to a word only": "Out[id] = Raw.Load4(4 * id).w + Raw.Load<uint64_t>(4) + In[id >> 2];",
    "half a word": "Out[id] = Raw.Load<uint16_t>(2 * id);",
    "halves of two words": "if (id < 99) Raw.Store<uint16_t2>(8 * id + 2, 1);",
    "indices within their members": "Out[id] = near[i % 4].x + after[i & 3] + turn[i & 1].y;",
    "one of two arrays": "Out[id] = i % 9 < 4 ? near[i % 9].x : i % 9 > 4 ? far[i % 9 - 5].x : 0;",
    "a barrier between": "lds[i] = id; SYNC uint x = lds[63 - i]; SYNC lds[i] = x; Out[id] = lds[i];",
    "the same value": "total = group; Flags[0] = 5; SYNC Out[id] = total;",
    "the same value, used at once": "total = In[5]; if (In[id] & 1) Out[id] = total;",
    "the same value from two places": "if (i & 1) Flags[0] = In[3]; else { Out[id] = 1; Flags[0] = 3; }",
    "its own cell": "for (uint n = 0; n < In[3]; ++n) Out[id] += In[n];",
    "only reads": "Out[id] = Flags[0];",
    "only atomics": "InterlockedAdd(Flags[0], 1); InterlockedMax(Flags[0], id);",
    "a device barrier": "Out[id] = i; DeviceMemoryBarrierWithGroupSync(); if (!i) Flags[group] = Out[id + 1];",
    "the last group takes over": """
        Out[id] = id; DeviceMemoryBarrierWithGroupSync();
        if (i == 0) InterlockedAdd(Flags[0], 1, total);
        SYNC if (total == 1 && i == 0) Flags[1] = Out[3] + Out[70];""",
    "the last element": "lds[i] = In[127 - id]; SYNC Out[127 - id] = lds[63 - i] + Table[3][0];",
    "undefined but not chosen": "if (i < 9) lds[i] = i; SYNC uint x = lds[i]; Out[id] = select(i < 9, x, 0);",
    "undefined but masked": "if (i < 9) lds[i] = i; SYNC Out[id] = lds[i] & (In[i] < 9 ? 255 : 0);",
    "undefined but overwritten": "lds[i] = total; SYNC lds[63 - i] = id; SYNC Out[id] = lds[i];",
    "set on every path that uses it": "uint x; if (In[id] > 5) x = In[1]; SYNC if (In[id] > 9) Out[id] = x;",
    "a whole group skips a barrier": "if (group == 1) { lds[i] = 1; SYNC Out[id] = lds[0]; }",
    "a barrier after a ragged loop": "for (uint n = 0; n < i; ++n) Out[id] += n; SYNC",
    "a marked index": "Out[id] = Table[NonUniformResourceIndex(i & 1)][0];",
    "an index that varies between waves": "Out[id] = Table[i / 32][0];",
    "a long loop": "uint x = In[id]; while (x != 127) { x = In[x] + 1; Out[id] += x; }",
}


def findings(body, target, groups=2):
    built = shader(f"{HEADER}{body}\n}}", f"{target} -Zi" + " -Qembed_debug" * (target == "dxil"))
    bind = {each.name: BIND[each.name] for each in built.reflection.resources}
    return built.dispatch([groups], bind, max_steps=5000).findings


@targets
@pytest.mark.parametrize("name", FAULTS)
def test_faults_are_found_at_their_lines(target, name):
    code, resource, body = FAULTS[name]
    lines = f"{HEADER}{body}".split("\n")
    line = next(number for number, text in enumerate(lines) if "// !" in text)
    (found,) = findings(body, target)
    assert (found.code, found.severity, found.line) == (code, "error", line)
    assert found.file.endswith("shader.hlsl")
    assert resource in (None, found.resource)
    assert "group (" in found.thread and "lane " in found.thread


@targets
@pytest.mark.parametrize("name", HARMLESS)
def test_near_misses_are_quiet(target, name):
    assert findings(HARMLESS[name], target) == []


@targets
@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "Picture[uint2(i + 1, group)] = 1;",
            "writes texel (64, 0) of `Picture`, which has 64 x 2",
        ),
        ("Out[id] = select(id < 127, In[id + 1], 0);", "reads byte 512 of `In`"),
        ("Out[id] = select(i % 5 < 4, near[i % 5].y, 0);", "reads byte 68, which is `after`"),
        ("Out[id] = Picture[int2(i, group - 1)];", "reads texel (0, -1) of `Picture`"),
        ("lds[i] = 1; SYNC uint x = lds[i + 1]; Out[id] = select(i < 63, x, 0);", "reads byte 256"),
    ],
)
def test_what_direct3d_defines_is_only_a_warning(target, body, message):
    (found,) = findings(body, target)
    assert (found.code, found.severity) == ("out-of-bounds", "warning")
    assert message in found.message


@targets
def test_a_half_needs_an_even_offset(target):
    (found,) = findings("Out[id] = Raw.Load<uint16_t>(id);", target)
    assert found.message == "reads byte 1 of `Raw`, which is not a multiple of 2"


@targets
def test_a_race_names_both_threads_even_in_different_batches(target):
    body = "if (id == 5) Flags[1] = 1; \n if (id == 64 * 900 + 40) Flags[1] = 2;"
    (found,) = findings(body, target, groups=1000)
    assert found.thread == "group (900, 0, 0), thread (40, 0, 0), lane 8"
    assert found.message == (
        "writes byte 4 of `Flags`, which group (0, 0, 0), thread (5, 0, 0), lane 5 also writes, "
        "and no barrier orders them; the other access is at line 11"
    )


def test_spirv_also_tells_an_index_that_reaches_another_array():
    (found,) = findings("Out[id] = near[In[6]].x;", "spirv")
    assert (found.severity, found.resource) == ("error", "Lights")
    assert "reads byte 96, which is `far`" in found.message


def test_neighbouring_halves_of_a_word_do_not_race():
    text = """
        RWStructuredBuffer<uint16_t> Out : register(u0);
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) { Out[i] = uint16_t(i + 1); }"""
    result = shader(text, "dxil").dispatch([1], {"Out": zeros(2, np.uint16)})
    assert (list(result["Out"]), result.findings) == ([1, 2], [])


def test_heap_indices_are_checked():
    text = """
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) {
          RWByteAddressBuffer chosen = ResourceDescriptorHeap[i];
          chosen.Store(0, 1);
        }"""
    found = shader(text, "dxil").dispatch([1], {"ResourceDescriptorHeap": [zeros(1)]}).findings
    assert {(each.code, each.resource) for each in found} == {
        ("out-of-bounds", "ResourceDescriptorHeap"),
        ("non-uniform-index", "ResourceDescriptorHeap"),
    }


@targets
def test_the_last_thread_to_count_itself_may_read_what_the_others_wrote(target):
    text = """
        RWStructuredBuffer<uint> Out : register(u0);
        groupshared uint lds[64], done;
        [numthreads(64, 1, 1)] void main(uint i : SV_GroupIndex) {
          done = 0;
          GroupMemoryBarrierWithGroupSync();
          lds[i] = i + 1;
          GroupMemoryBarrier();
          uint before;
          InterlockedAdd(done, 1, before);
          if (before == 63) Out[0] = lds[0] + lds[40];
        }"""
    result = shader(text, target).dispatch([1], {"Out": zeros(1)})
    assert (result.findings, result["Out"][0]) == ([], 42)
