import pytest

from samples import PROJECT, pixel, shader
from shaderbuild_frontend_hlsl import dxc, locate

MANIFEST = {"shaderbuild.toml": PROJECT + shader("a.hlsl")}


@pytest.mark.parametrize(
    ("files", "cycle"),
    [
        ({"a.hlsl": '#if 1\n#include "a.hlsl"\n#include "a.hlsl"\n#endif\n'}, "a.hlsl -> a.hlsl"),
        (
            {
                "a.hlsl": '#define B "b.h"\n#include B\n#include B\n',
                "b.h": '#include "a.hlsl"\n',
            },
            "a.hlsl -> a file that a macro names",
        ),
        (
            {
                "a.hlsl": pixel("x", "#include <x/b.h>"),
                "include/x/b.h": '#ifndef N\n#define N 1\n#endif\n#if N\n#include "y/c.h"\n#endif',
                "include/y/c.h": '#ifndef MISSPELT\n#define MISSPELLED\n#include "x/b.h"\n#include "x/b.h"\n#endif',
            },
            "include/y/c.h -> include/x/b.h -> include/y/c.h",
        ),
    ],
)
def test_a_cycle_under_a_condition_is_refused_without_waiting(project, files, cycle):
    (found,) = project.write(MANIFEST | files).build(status=1).diagnostics
    assert found["code"] == "compile-error" and cycle in found["message"]


@pytest.mark.parametrize("sliced", ["true", "false"])
def test_a_cycle_that_ends_builds_and_keeps_its_lines(project, sliced):
    source = (
        '#ifdef AGAIN\nfloat f(float2 v) { return v; }\n#else\n#define AGAIN\n#include "a.hlsl"\n'
    )
    manifest = PROJECT + shader("a.hlsl", f"slice = {sliced}")
    project.write({"shaderbuild.toml": manifest, "a.hlsl": source + pixel("f(x)", "") + "#endif"})
    (found,) = project.build().diagnostics
    assert (found["code"], found["file"], found["line"]) == ("compile-warning", "a.hlsl", 2)
    if sliced == "false":
        assert project.binary()[20:] == project.dxc("a.hlsl", "-T", "ps_6_6").data[20:]


def test_debug_information_holds_a_file_with_a_macro_include_unchanged(project):
    manifest = PROJECT + shader("a.hlsl", "debug_info = true")
    source = pixel("x", '#define B "b.h"\n#include B')
    project.write({"shaderbuild.toml": manifest, "a.hlsl": source, "b.h": ""}).build()
    text = dxc.load(locate.find_dxc().path).disassemble(project.binary())
    assert "#include B" in text and "__shaderbuild" not in text
