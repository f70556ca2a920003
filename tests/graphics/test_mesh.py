"""Amplification and mesh shaders, and their findings."""

import numpy as np
import pytest

from gpusim.support import builds, targets
from graphics.support import PAYLOAD, codes, pipeline, shader
from shaderbuild_backend_spirv.module import parse
from shaderbuild_gpusim.api import Draw, Pipeline, Shader

MESH = """
struct V { float4 position : SV_Position; };
struct P { nointerpolation float shade : SHADE; bool culled : SV_CullPrimitive; };
uint vertices_, primitives_, written, last, culled;
[numthreads(4, 1, 1)] [outputtopology("triangle")]
void ms(uint lane : SV_GroupIndex, out vertices V v[4], out indices uint3 faces[2], out primitives P p[2]) {
  SetMeshOutputCounts(vertices_, primitives_);
  if (lane < written) v[lane].position = float4(lane % 2 * 2.0 - 1, 1 - lane / 2 * 2.0, 0, 1);
  if (lane < 2) { faces[lane] = uint3(lane ? last : 0, 1, 2); p[lane].shade = lane + 1; p[lane].culled = lane == culled; }
}
float ps(V v, nointerpolation float shade : SHADE) : SV_Target { return shade; }
"""
SOUND = {"vertices_": 4, "primitives_": 2, "written": 4, "last": 3, "culled": 9}


def amplified(target, text=PAYLOAD):
    return shader(text, "as", target, "amplify"), shader(text, "ms", target, "mesh")


@builds
def test_a_payload_gives_four_triangles(target):
    result = Pipeline(*amplified(target)).draw()
    assert result.findings == []
    corners = [[[x, x + 1, 2, 3], [x + 1, x + 1, 2, 3], [x, x + 2, 2, 3]] for x in (0, 8, 16, 24)]
    assert sorted(result["SV_Position"].reshape(4, 3, 4).tolist()) == corners
    assert result["indices"].tolist() == [[0, 1, 2]] * 4
    assert result["DispatchMesh"].tolist() == [[4, 1, 1]]


def test_an_artifact_that_lost_a_payload_store_is_caught():
    spirv, dxil = amplified("spirv"), amplified("dxil")
    module = parse(spirv[0].binary)
    rect = next(each.id for each in module.instructions if each.op == "OpCompositeConstruct")
    module.instructions = [
        i for i in module.instructions if (i.op, *i.operands[1:]) != ("OpStore", rect)
    ]
    # Nothing here assembles DXIL, so there one store is taken out of the source.
    partly = PAYLOAD.replace(
        "work.tiles[slot].rect = tile.rect", "work.tiles[slot].rect.xyw = tile.rect.xyw"
    )
    for stages in ((Shader(module.to_bytes()), spirv[1]), (amplified("dxil", partly)[0], dxil[1])):
        amplification, (finding,) = Pipeline(*stages).draw().by_stage
        assert (amplification, finding.code, finding.severity) == (
            [],
            "uninitialized-read",
            "error",
        )
        assert "payload that the amplification shader never wrote" in finding.message


@targets
def test_each_mesh_group_has_its_own_ids_and_payload(target):
    text = """
    struct Work { uint from; }; groupshared Work work; uint3 more;
    [numthreads(2, 1, 1)] void as(uint group : SV_GroupID) { work.from = group; DispatchMesh(group + more.x, 2 + more.y, 1 + more.z, work); }
    struct V { float4 position : SV_Position; };
    [numthreads(2, 1, 1)] [outputtopology("line")]
    void ms(uint3 id : SV_DispatchThreadID, uint lane : SV_GroupIndex, in payload Work given, out vertices V v[2], out indices uint2 lines[1]) {
      SetMeshOutputCounts(2, 1); v[lane].position = float4(id, given.from); lines[0] = uint2(0, 1); }"""
    stages = pipeline(text, target, "as ms")
    result = stages.draw(bind={"more": [0, 0, 0]}, groups=[3])
    assert result.findings == []
    expected = [[x, y, 0, group] for group in range(3) for y in range(2) for x in range(2 * group)]
    assert result["SV_Position"].tolist() == expected
    for more in ([65536, 0, 0], [200, 200, 200]):
        (finding,) = stages.draw(bind={"more": more}).findings
        assert finding.code == "out-of-bounds"
        assert "65,535 along an axis and 4,194,304 in all" in finding.message


@builds
def test_primitives_are_drawn_with_their_own_attributes(target):
    for culled, row in ((9, [1, 2]), (0, [0, 2])):
        result = pipeline(MESH, target, "ms ps").draw(Draw(size=(2, 1)), SOUND | {"culled": culled})
        assert result.findings == []
        assert result["SV_Target"].ravel().tolist() == row


@targets
@pytest.mark.parametrize(
    ("change", "code", "message"),
    [
        (
            {"vertices_": 5},
            "out-of-bounds",
            "asks for 5 vertices and 2 primitives, and the limits are 4 and 2",
        ),
        ({"primitives_": 3}, "out-of-bounds", "asks for 4 vertices and 3 primitives"),
        (
            {"vertices_": 3, "written": 3},
            "out-of-bounds",
            "primitive 1 uses vertex 3, but SetMeshOutputCounts declared 3",
        ),
        ({"vertices_": 3, "last": 0}, "out-of-bounds", "writes `SV_POSITION0` of vertex 3, but"),
        (
            {"primitives_": 1},
            "out-of-bounds",
            "of primitive 1, but SetMeshOutputCounts declared only 1",
        ),
        ({"written": 3}, "uninitialized-read", "`SV_POSITION0` of vertex 3 is never written"),
    ],
)
def test_findings(target, change, code, message):
    result = pipeline(MESH, target, "ms ps").draw(Draw(size=(2, 1)), SOUND | change)
    assert set(codes(result)) == {(code, "error")}
    assert all(message in finding.message for finding in result.findings)
    assert result.findings[0].thread.startswith("mesh group (0, 0, 0)")


@targets
def test_an_unwritten_vertex_that_nothing_draws_is_a_warning(target):
    result = pipeline(MESH, target, "ms ps").draw(
        Draw(size=(2, 1)), SOUND | {"written": 3, "culled": 1}
    )
    assert codes(result) == [("uninitialized-read", "warning")]
    assert np.ravel(result["SV_Target"]).tolist() == [1, 0]
