"""The rasteriser and the output merger, against values worked out from Direct3D's rules."""

import numpy as np
import pytest

from gpusim.support import builds, targets
from graphics.support import clip_space, codes, pipeline
from shaderbuild_gpusim.api import BindingError, Depth, Draw, PerInstance, Target

PLAIN = """
struct V { float4 position : SV_Position; float value : VALUE; };
V vs(float4 position : POSITION, float value : VALUE) { V v = { position, value }; return v; }
"""
VALUE = PLAIN + "float ps(V v) : SV_Target { return v.value; }"
COVER = [(0, 0), (8, 0), (0, 8)]  # all of a 4x4 image


def drawn(text, target, corners, values=1, z=0.5, w=1, bind=None, size=(4, 4), **state):
    values = np.broadcast_to(np.float32(values), len(corners))
    attributes = {"POSITION": clip_space(corners, size, z, w), "VALUE": values}
    result = pipeline(text, target).draw(Draw(size=size, **state), bind, attributes=attributes)
    assert result.findings == []
    return result


def image(*args, **options):
    return drawn(*args, **options)["SV_Target"][..., 0].tolist()


@targets
@pytest.mark.parametrize("turn", [1, -1])
def test_top_and_left_edges_are_inside(target, turn):
    # Every edge runs through pixel centres. The diagonal is a left edge of the second triangle.
    a, b, c, d = (0.5, 0.5), (3.5, 0.5), (0.5, 3.5), (3.5, 3.5)
    found = image(VALUE, target, [b, d, c][::turn] + [a, b, c][::turn], [2, 2, 2, 1, 1, 1])
    assert found == [[1, 1, 1, 0], [1, 1, 2, 0], [1, 2, 2, 0], [0, 0, 0, 0]]


def test_vertices_snap_to_a_256th_of_a_pixel():
    for past, expected in ((1 / 1024, 1), (3 / 1024, 0)):
        left = 0.5 + past
        assert image(VALUE, "dxil", [(left, -9), (9, 0), (left, 9)])[0][0] == expected


def test_a_mesh_that_is_clipped_covers_each_sample_once():
    text = (
        PLAIN
        + """RWTexture2D<uint> Hits;
    void ps(V v, uint mask : SV_Coverage) { InterlockedAdd(Hits[v.position.xy], countbits(mask)); }"""
    )
    rng = np.random.default_rng(1)
    steps = [-1e6, 3, 6, 9, 12, 1e6]
    grid = np.stack(np.meshgrid(steps, steps), axis=2) + rng.integers(-8, 9, (6, 6, 2)) / 16
    cells = [(y, x) for y in range(5) for x in range(5)]
    turns = [(0, 0), (0, 1), (1, 0), (0, 1), (1, 1), (1, 0)]
    # The outer ring of cells is a frame of rectangles, so that none folds over.
    grid[[0, 1, 4, 5], :, 1] = np.take(steps, [0, 1, 4, 5])[:, None]
    grid[:, [0, 1, 4, 5], 0] = np.take(steps, [0, 1, 4, 5])
    corners = [grid[y + dy, x + dx] for y, x in cells for dy, dx in turns]
    bind = {"Hits": np.zeros((15, 15), np.uint32)}
    assert (drawn(text, "dxil", corners, bind=bind, size=(15, 15), samples=8)["Hits"] == 8).all()


@targets
def test_clipping_to_the_depth_range(target):
    # z is x / 2 - 0.5, so it is within 0 to 1 from x = 1 to x = 3. The value is x.
    assert image(VALUE, target, COVER, [0, 8, 0], z=[-0.5, 3.5, -0.5])[1] == [0, 1.5, 2.5, 0]


@targets
def test_a_triangle_that_reaches_behind_the_eye(target):
    # A floor at y = -1, whose value is the distance w. A pixel at y in the image sees w = -1 / y.
    position = np.float32([[-99, -1, -2, -1], [99, -1, -2, -1], [0, -1, 98, 99]])
    given = {"POSITION": position, "VALUE": position[:, 3]}
    result = pipeline(VALUE, target).draw(Draw(size=(1, 4)), attributes=given)
    assert result["SV_Target"].ravel() == pytest.approx([0, 0, 4, 4 / 3], rel=5e-3)


@builds
def test_clip_and_cull_distances(target):
    text = """
    struct V { float4 position : SV_Position; float2 a : SV_ClipDistance0; float b : SV_ClipDistance1; float c : SV_CullDistance; };
    V vs(float4 p : POSITION, float value : VALUE) { V v = { p, 1, p.x, p.y, value }; return v; }
    float ps(V v) : SV_Target { return v.b; }"""
    expected = [[0, 0, 0.75, 0.75], [0, 0, 0.25, 0.25], [0] * 4, [0] * 4]
    assert image(text, target, COVER, [-1, -1, 1]) == expected
    assert not np.any(image(text, target, COVER, -1))


@builds
def test_interpolation_modifiers(target):
    text = """
    struct V { float4 position : SV_Position; float a : A; noperspective float b : B; nointerpolation float c : C; };
    V vs(float4 p : POSITION, float value : VALUE) { V v = { p, value, value, value }; return v; }
    float4 ps(V v) : SV_Target { return float4(v.a, v.b, v.c, v.position.w); }"""
    result = drawn(text, target, [(0, 0), (2, 0), (0, 2)], [4, 8, 16], w=[1, 2, 4], size=(1, 1))
    # The weights on the screen are 1/2, 1/4 and 1/4. Divided by w they add up to 11/16.
    w = 16 / 11 if target.startswith("dxil") else 11 / 16
    assert result["SV_Target"].ravel() == pytest.approx([4 * 16 / 11, 8, 4, w])


@targets
def test_winding_culling_and_primitive_ids(target):
    text = (
        PLAIN
        + "float ps(V v, bool front : SV_IsFrontFace, uint id : SV_PrimitiveID) : SV_Target { return id * 10 + front + 1; }"
    )
    corners = [(0, 0), (1, 0), (0, 9), (1, 0), (1, 9), (2, 0)]  # clockwise, then not
    row = lambda **state: image(text, target, corners, size=(2, 1), **state)[0]  # noqa: E731
    assert row() == [2, 11]
    assert row(cull="back") == [2, 0]
    assert row(cull="front") == [0, 11]
    assert row(front="counterclockwise", cull="back") == [0, 12]


@targets
def test_depth(target):
    layers = {
        "corners": COVER * 3,
        "values": np.repeat([1, 2, 3], 3),
        "z": np.repeat([0.5, 0.25, 0.75], 3),
    }
    for depth, value, left in [
        (Depth(), 2, 0.25),
        (Depth("greater", clear=0), 3, 0.75),
        (Depth("less_equal", write=False, clear=0.5), 2, 0.5),
        (Depth("never"), 0, 1),
    ]:
        result = drawn(VALUE, target, depth=depth, **layers)
        assert (result["SV_Target"] == value).all()
        assert (result["SV_Depth"] == left).all()
    assert image(VALUE, target, **layers)[0][0] == 3
    own = (
        PLAIN
        + "float ps(V v, out float z : SV_Depth) : SV_Target { z = v.value / 8; return v.value; }"
    )
    assert image(own, target, depth=Depth(), **layers)[0][0] == 1
    counts = PLAIN + "RWStructuredBuffer<uint> N; %s void ps() { InterlockedAdd(N[0], 1); }"
    for attribute, shaded in (("", 48), ("[earlydepthstencil]", 32)):
        bind = {"N": np.uint32([0])}
        assert drawn(counts % attribute, target, depth=Depth(), bind=bind, **layers)["N"] == shaded


@targets
def test_several_targets_in_their_formats(target):
    text = (
        PLAIN
        + """void ps(out float4 a : SV_Target0, out int2 b : SV_Target1, out float c : SV_Target2) {
      a = float4(0.25, 2, -1, 1); b = int2(-7, 300); c = 1.0 / 3; }"""
    )
    formats = (Target("uint8", clear=(0, 0, 1, 0)), Target("int8"), Target("float16"))
    result = drawn(text, target, [(0, 0), (1, 0), (0, 9)], size=(2, 1), targets=formats)
    assert result["SV_Target0"].tolist() == [[[64, 255, 0, 255], [0, 0, 255, 0]]]
    assert result["SV_Target1"][0, 0].tolist() == [-7, 127]
    assert result["SV_Target2"][0, 0, 0] == np.float16(1 / 3)


@targets
@pytest.mark.parametrize(("samples", "mask"), [(1, 0), (2, 0b10), (4, 0b0101), (8, 0b00111010)])
def test_standard_sample_positions(target, samples, mask):
    text = PLAIN + "float2 ps(uint mask : SV_Coverage) : SV_Target { return float2(1, mask); }"
    left_half = [(0.5, -9), (0.5, 9), (-9, 0)]
    share = mask.bit_count() / samples
    found = drawn(text, target, left_half, size=(1, 1), samples=samples)["SV_Target"]
    assert found.ravel().tolist() == [share, share * mask]


@targets
def test_indices_strips_and_instances(target):
    text = """
    struct V { float4 position : SV_Position; nointerpolation float value : VALUE; };
    V vs(float4 p : POSITION, float shift : SHIFT, uint vertex : SV_VertexID, uint instance : SV_InstanceID) {
      V v = { p + float4(shift, 0, 0, 0), 10 * instance + vertex }; return v; }
    float ps(V v) : SV_Target { return v.value; }"""
    corners = clip_space([(9, 9), (0, 0), (2, 0), (0, 1), (2, 1)], (4, 1))[:, :2]
    given = {"POSITION": corners, "SHIFT": PerInstance(np.float32([0, 1]))}
    draw = Draw(size=(4, 1), instances=2, topology="triangle_strip", cull="back")
    result = pipeline(text, target).draw(draw, attributes=given, indices=[1, 2, 3, 4])
    assert result["SV_Target"].ravel().tolist() == [1, 2, 11, 12]
    assert result["VALUE"].ravel().tolist() == [1, 2, 3, 4, 11, 12, 13, 14]
    past = pipeline(text, target).draw(draw, attributes=given, indices=[1, 2, 5])
    assert codes(past) == [("out-of-bounds", "error")] * len(past.findings) != []
    assert "row 5 of `POSITION0`, which has 5" in past.findings[0].message


@pytest.mark.parametrize(
    ("state", "attributes", "message"),
    [
        ({}, {}, "set `vertices`"),
        ({"samples": 3}, {}, "Invalid enum value 3"),
        ({"vertices": 3}, {}, "reads `(POSITION|VALUE)0`: give it in `attributes`"),
        ({"vertices": 1 << 20, "instances": 1 << 20}, {}, "at most 16,777,216 vertices"),
        ({"size": (16384, 16384)}, {}, "the limit is 256 MiB"),
        ({}, {"VALUE": np.zeros((3, 5), np.float32)}, "rows of 1 to 4 numbers"),
    ],
)
def test_bad_draws_are_refused(state, attributes, message):
    with pytest.raises(BindingError, match=message):
        pipeline(VALUE, "dxil").draw(Draw(**state), attributes=attributes)
