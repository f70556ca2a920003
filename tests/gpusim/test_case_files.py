import io
import textwrap

import numpy as np
import pytest
from PIL import Image

from gpusim.projects import SUM, SUM_CASE, report, summing, with_cases

GOOD = {
    "Src": "bind.Src = { type = 'uint32', data = [1, 2, 3] }",
    "Dst": "bind.Dst.count = 1",
    "Settings": "bind.Settings.fields.scale = 1",
}
BAD = [
    ({"more": "bind.Scr.count = 1"}, "unknown binding `Scr`: did you mean `Src`?"),
    ({"Src": "", "Settings": ""}, "buffer `Src`, the constant buffer `Settings`"),
    (
        {"Src": "bind.Src = { type = 'uint8', data = [1, 2] }"},
        "2 bytes, which is not a whole number of its 4-byte",
    ),
    ({"Src": "bind.Src.data = []"}, "`Src` is given 0 bytes"),
    ({"Src": "bind.Src.data = [1, -2, 3]"}, "bind.Src: -2 is not a uint32"),
    ({"Src": "bind.Src.data = [1.5]"}, "bind.Src: 1.5 is not a uint32"),
    ({"Src": "bind.Src.data = ['1']"}, "'1' is not a number"),
    (
        {"Src": "bind.Src = { data = [1, 2], count = 3 }"},
        "bind.Src has 2 values, which do not fill 3",
    ),
    ({"Src": "bind.Src = { data = [1], file = 'x' }"}, "has both `data` and `file`"),
    ({"Src": "bind.Src.file = 'absent.npy'"}, "there is no file absent.npy"),
    ({"Src": 'bind.Src.file = "a\\u0000.npy"'}, "there is no file a"),
    ({"Src": "bind.Src.file = 'broken.npy'"}, "cannot read broken.npy"),
    ({"Src": "bind.Src.file = 'wide.npy'"}, "wide.npy holds int64, not uint32: convert it"),
    ({"more": "expect.Dst.file = 'wide.npy'"}, "wide.npy holds int64, not uint32: convert it"),
    ({"Src": "bind.Src.file = 'flags.npy'"}, "flags.npy holds bool, not integers or floats"),
    ({"Src": "bind.Src.count = 10_000_000_000"}, "the limit is 256 MiB"),
    ({"Src": "bind.Src = [{ count = 3 }]"}, "`Src` is one descriptor, not a list"),
    ({"Settings": "bind.Settings.fields.scael = 1"}, "did you mean `scale`?"),
    ({"Settings": "bind.Settings.fields.scale = [1, 2]"}, "Settings.scale takes 1 values, not 2"),
    ({"Settings": "bind.Settings = { type = 'uint8', count = 2 }"}, "needs at least 4"),
    ({"more": "dispatch = [65536]"}, "1 to 65,535 groups"),
    ({"more": "dispatch = [65535, 65535, 9]"}, "at most 67,108,864 threads"),
    ({"more": "expect.Dst.data = [1, 2]"}, "expect.Dst has 2 values, but `Dst` holds 1"),
    ({"more": "expect.Src.data = [1, 2]"}, "holds 3: list them all, or say where these `start`"),
    (
        {"more": "expect.Src = { start = 2, data = [3, 4] }"},
        "2 values from 2 on, but `Src` holds 3",
    ),
    ({"more": "expect.Dst.counter = 1"}, "`Dst` has no counter"),
    ({"more": "expect.Dst.ulps = 1"}, "needs `data`"),
    ({"more": "expect.Other.data = [1]"}, "nothing is bound to `Other`"),
    ({"more": "constants.Other = 1"}, "unknown specialization constant `Other`"),
]


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_cases_that_do_not_fit_their_shader_are_refused_with_the_cause(project):
    text = "".join(
        f"[[case]]\nname = '{number}'\nsource = 'sum.hlsl'\n"
        + "\n".join((GOOD | change).values())
        + "\n"
        for number, (change, _) in enumerate(BAD)
    )
    project.write({"wide.npy": npy(np.int64([1, 2, 3])), "flags.npy": npy(np.ones(12, bool))})
    summing(project).write({"sum.test.toml": text, "broken.npy": npy(np.arange(9))[:-5]})
    for case, (_, cause) in zip(report(project, status=1).cases, BAD, strict=True):
        (found,) = case["diagnostics"]
        assert (found["code"], found["file"]) == ("bad-case", "sum.test.toml")
        assert text.split("\n")[found["line"]] == f"name = '{case['name']}'"
        assert cause in found["message"]


def test_an_epsilon_does_not_wrap_round(project):
    keys = GOOD | {"more": "expect.Src = { data = [4_294_967_295, 4, 1], epsilon = 2 }"}
    text = "[[case]]\nname = 'a'\nsource = 'sum.hlsl'\n" + "\n".join(keys.values())
    (found,) = report(summing(project).write({"sum.test.toml": text}), status=1).diagnostics
    assert "1 of 3 elements: [0] is 1, not 4294967295" in found["message"]


def test_an_expectation_of_a_part(project):
    parts = ["start = 0, data = [1, 2]", "start = 2, fields = [3]", "start = 1, data = [2, 4]"]
    text = "".join(
        f"[[case]]\nname = '{n}'\nsource = 'sum.hlsl'\nexpect.Src = {{ {part} }}\n"
        + "".join(f"{line}\n" for line in GOOD.values())
        for n, part in enumerate(parts)
    )
    cases = report(summing(project).write({"sum.test.toml": text}), status=1).cases
    assert [len(case["diagnostics"]) for case in cases] == [0, 0, 1]
    assert "1 of 2 elements: [2] is 3, not 4" in cases[2]["diagnostics"][0]["message"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "dispatch =",
            "dispach =",
            "sum.test.toml:1: unknown key `dispach`: did you mean `dispatch`?",
        ),
        (
            '"uint32", count',
            '"uint", count',
            "sum.test.toml:1: bind.Dst: `type`: 'uint' is not allowed; use 'uint8'",
        ),
        ("[1, 1, 1]", "[0]", "sum.test.toml:1: expected `int` >= 1 - at `dispatch[0]`"),
        ("[1, 1, 1]", "[1]\nwave_sizes = [3]", "3 is not allowed"),
        ("[1, 1, 1]", "[1]\ndefines.FAST = 1", "no variant of sum.hlsl has these"),
        (
            '"sum.hlsl"',
            '"sun.hlsl"',
            "sun.hlsl is not a shader of shaderbuild.toml: did you mean sum.hlsl?",
        ),
        ("[[case]]", "[case]", "write [[case]], with two brackets"),
        ("[12]", "[12", "sum.test.toml:8:"),
    ],
)
def test_files_that_are_not_cases_are_usage_errors(project, old, new, message):
    summing(project).edit("sum.test.toml", old, new)
    assert message in project.run("build", status=2).stderr


def test_files_as_windows_saves_them(project):
    text = textwrap.dedent(SUM_CASE).replace('"sum.hlsl"', r"'..\Sum.hlsl'").replace("[12]", "[9]")
    text = text.replace("\n", "\r\n")
    encodings = ("utf-8", "utf-8-sig", "utf-16")
    project.write({f"cases/{each}.test.toml": text.encode(each) for each in encodings})
    found = report(summing(project), status=1).diagnostics
    assert sorted((d["file"], d["line"], d["code"]) for d in found) == sorted(
        (f"cases/{each}.test.toml", 2, "unexpected-value") for each in encodings
    )


def test_every_way_to_give_and_expect_data(project):
    shaders = {
        "files": SUM,
        "picture": """
            Texture2D<float4> Picture : register(t0);
            Texture2D<float> Levels[] : register(t0, space1);
            SamplerState Smooth : register(s0);
            RWTexture2D<float2> Dst : register(u0);
            [numthreads(1, 1, 1)] void main() {
              Dst[uint2(1, 0)] = float2(Picture.SampleLevel(Smooth, 0.5, 0).g, Levels[2].Load(int3(0, 0, 1)));
            }""",
        "structs": """
            struct Item { float3 place; int id; };
            ConsumeStructuredBuffer<Item> Src : register(u0);
            AppendStructuredBuffer<Item> Dst : register(u1);
            float loose;
            [numthreads(2, 1, 1)] void main() { Item item = Src.Consume(); item.place /= loose; Dst.Append(item); }""",
        "addresses": """
            struct Link { uint64_t from; };
            [[vk::push_constant]] ConstantBuffer<Link> Push : register(b0);
            [[vk::constant_id(0)]] const uint Skip = 0;
            RWByteAddressBuffer Dst : register(u0);
            [numthreads(1, 1, 1)] void main() {
            #ifdef __spirv__
              Dst.Store(0, vk::RawBufferLoad<uint>(Push.from + Skip));
            #endif
            }""",
    }
    cases = {
        "files": """
            bind.Src.file = "in.npy"
            bind.Dst.count = 1
            bind.Settings = { type = "float32", data = [3] }
            expect.Dst.file = "out.npy" """,
        "picture": """
            bind.Picture.file = "two.png"
            bind.Levels = [{ index = 2, data = [[1, 2], [3, 4]], mips = [{ data = [7] }] }]
            bind.Smooth.sampler = { filter = "linear", address = "wrap" }
            bind.Dst = { size = [2, 1], channels = 2 }
            expect.Dst = { data = [0, 0, 0.6, 7], epsilon = 1e-6 }""",
        "structs": """
            bind.Src = { fields = [{ place = [3, 6, 9], id = -1 }, { id = 5 }], counter = 2 }
            bind.Dst.count = 9
            bind.loose.data = [3]
            expect.Src.counter = 0
            expect.Dst = { fields = [{ place = [1, 2, 3], id = -1 }, { id = 5 }], counter = 2, ordered = false, ulps = 2 }""",
        "addresses": """
            targets = ["spirv"]
            addressed.Far = { type = "uint32", data = [4, 5] }
            constants.Skip = 4
            bind.Push.fields.from = "Far"
            bind.Dst = { type = "uint32", count = 1 }
            expect.Dst.data = [5]""",
    }
    picture = io.BytesIO()
    Image.fromarray(np.array([[[0, 51, 0], [9, 255, 9]]], np.uint8)).save(picture, "png")
    data = {"in.npy": npy(np.array([1, 2, 4], ">u4")), "out.npy": npy(np.array([21], np.uint32))}
    with_cases(project, shaders, cases).write(data | {"two.png": picture.getvalue()})
    project.edit("shaderbuild.toml", "shifts = { t = 0,", "shifts = { t = 16,")
    assert [case["status"] for case in report(project).cases] == ["passed"] * 4

    project.edit("all.test.toml", "[1, 2, 3], id = -1", "[1, 2.1, 3], id = -1")
    project.edit("all.test.toml", "Src.counter = 0", "Src.counter = 1")
    found = report(project, status=1).by_name["structs"]["diagnostics"]
    assert [each["message"].split("\n")[0] for each in found] == [
        "`Dst`, once sorted, is wrong in 1 of 2 elements: [1].place[1] is 2.0, not 2.1",
        "the counter of `Src` is 0, not 1",
    ]


def test_textures_with_too_few_sizes_or_an_empty_mip_are_refused(project):
    shader = """
        Texture2D<float> Src : register(t0);
        RWStructuredBuffer<float> Dst : register(u0);
        [numthreads(1, 1, 1)] void main() { Dst[0] = Src[uint2(1, 0)]; }"""
    keys = {"flat": "{ size = [2], data = [1, 2] }", "mip": "{ size = [2, 2], mips = [{}] }"}
    cases = {name: f"bind.Dst.count = 1\nbind.Src = {text}" for name, text in keys.items()}
    found = report(with_cases(project, dict.fromkeys(keys, shader), cases), status=1)
    assert [case["diagnostics"][0]["message"] for case in found.cases] == [
        "case `flat`: bind.Src is 2d: its `size` has 2 numbers",
        "case `mip`: bind.Src.mips[0] needs `data` or `file`",
    ]
