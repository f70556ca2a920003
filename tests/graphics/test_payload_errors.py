"""DXC's failures on payloads get a line, a cause, and a rewrite that compiles."""

import re

import pytest

from graphics.support import PAYLOAD

MANIFEST = 'shader = [{ source = "a.hlsl", stage = "as", targets = ["dxil"], %s }]'
SHADER = """struct Tile { float4 rect; };
struct Pair { uint id; Tile tiles[2]; float2x2 turn; };
struct Work { float cost[32]; Tile tiles[32]; Pair pairs[4]; };
groupshared Work work; StructuredBuffer<Pair> Pairs; RWBuffer<float> Out;
[numthreads(32, 1, 1)] void main(uint lane : SV_GroupIndex) {
  %s
  DispatchMesh(1, 1, 1, work);
}"""


def write(project, source, options='entry = "main"'):
    return project.write({"shaderbuild.toml": MANIFEST % options, "a.hlsl": source})


@pytest.mark.parametrize(
    ("statement", "rest"),
    [
        ("work.tiles[slot] = tile;", None),
        ("Tile mine = work.tiles[lane];", "Out[0] = mine.rect.x;"),
        ("work.pairs[lane] = Pairs[lane];", ""),
    ],
)
def test_a_whole_struct_copy(project, statement, rest):
    if rest is None:
        source = PAYLOAD
        write(project, source, 'entry = "amplify", defines = { WHOLE_STRUCT = 1 }')
    else:
        write(project, source := SHADER % f"{statement} {rest}")
    (error,) = project.build(status=1).diagnostics
    assert statement in source.split("\n")[error["line"] - 1]
    assert "a whole struct is copied" in error["message"]
    project.edit("a.hlsl", statement, re.search("`(.*)`", error["help"])[1])
    assert project.build().diagnostics == []


def test_a_pointer_merged_from_two_paths(project):
    loop = "if (work.cost[lane] >= 0) for (int i = lane; i >= 0; --i) { %s }"
    source = SHADER % loop % "if (work.cost[i] <= 0) { work.cost[i] = 4; break; } work.cost[i] = 1;"
    errors = write(project, source).build(status=1).diagnostics
    assert {error["line"] for error in errors} == {6}
    for error in errors:
        assert "merged groupshared accesses" in error["message"]
        assert "TGSM pointers must originate" in error["message"]
    # Both of the rewrites that the help gives.
    write(project, source, f"args = [{re.search('add (.*) to', errors[0]['help'])[1]}]").build()
    once = "float cost = work.cost[i]; bool last = cost <= 0; work.cost[i] = last ? 4 : 1; if (last) break;"
    write(project, SHADER % loop % once).build()
