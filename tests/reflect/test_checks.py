import pytest

from reflect.shaders import DX_LAYOUT, both_targets, case, compiler, compute, reflection
from shaderbuild_reflect import pipeline
from shaderbuild_reflect.checks.bindings import collisions
from shaderbuild_reflect.checks.coverage import uncovered
from shaderbuild_reflect.checks.layouts import mismatches

KEEP = "-fspv-preserve-bindings"


def messages(findings):
    return [finding.message for finding in findings]


def test_a_collision_names_every_resource_and_the_fix():
    (found,) = collisions(reflection(case("binding_collision"), "spirv"))
    assert found.message == (
        "`Scale` (uniform_buffer), `Src` (storage_buffer) and `Dst` (storage_buffer) "
        "share set 0, binding 0"
    )
    assert "shifts" in found.help
    assert not list(collisions(reflection(case("binding_collision"), "dxil")))


@pytest.mark.parametrize(
    ("declarations", "collides"),
    [
        ("Texture2D a : register(t0); SamplerState b : register(s0);", False),
        ("Texture2D a[4] : register(t0); SamplerState b : register(s0);", False),
        ("@ Texture2D a[]; @ TextureCube b[]; @ Texture3D<uint> c[];", False),
        ("@ Texture2D a[1024]; @ TextureCube b[1024];", False),
        ("@ ByteAddressBuffer a[]; @ RWByteAddressBuffer b[];", False),
        ("Texture2D a : register(t0); RWTexture2D<float> b : register(u0, space1);", False),
        ("@ Texture2D a[]; @ Buffer<float> b[];", True),
        ("@ Texture2D a; @ Texture2D b;", True),
        ("@ Texture2D a; @ SamplerState b; @ SamplerState c;", True),
        ("RWTexture2D<float> a : register(u0); SamplerState b : register(s0);", True),
        ("ByteAddressBuffer a : register(t0); RWByteAddressBuffer b : register(u0);", True),
        ("ByteAddressBuffer a[2] : register(t0); RWByteAddressBuffer b[2] : register(u0);", True),
        (
            "[[vk::counter_binding(0)]] AppendStructuredBuffer<uint> a : register(u1);"
            "@ ByteAddressBuffer b;",
            True,
        ),
    ],
)
def test_what_may_share_a_binding(declarations, collides):
    source = compute(declarations.replace("@", "[[vk::binding(0)]]"), "")
    assert len(list(collisions(reflection(source, "spirv", "cs_6_6", KEEP)))) == collides


def layout_messages(source, *flags):
    return messages(
        mismatches(*(reflection(source, t, "cs_6_6", *flags) for t in ("dxil", "spirv")))
    )


def test_a_layout_mismatch_names_the_member():
    expected = ["`Bone.tucked` is at offset 40 in DXIL and 48 in SPIR-V"]
    assert layout_messages(case("matrix_layout")) == expected
    assert layout_messages(case("matrix_layout"), DX_LAYOUT) == []


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("float3 a;", "`B` has a stride of 12 in DXIL and 16 in SPIR-V"),
        ("float a; float3 b[2];", "`B.b` is at offset 4 in DXIL and 16 in SPIR-V"),
        (
            "float4 a; float3 b[4];",
            "`B.b` is float32x3[4], stride 12 in DXIL and float32x3[4], stride 16 in SPIR-V",
        ),
        ("float4 a; struct { float2 c; float3 d; } b;", "`B.b.d` is at offset 8 in DXIL and 16"),
        ("float a; bool b; float1x2 c; row_major int2x4 d; float4x4 e;", None),
    ],
)
def test_structured_buffers_that_differ(fields, expected):
    source = compute(f"struct T {{ {fields} }}; RWStructuredBuffer<T> B;", "B[0].a = 1;")
    found = layout_messages(source)
    assert [message.startswith(expected) for message in found] == [True] * bool(expected)


def test_push_constants_are_compared_from_the_start_of_their_range():
    assert layout_messages(case("push_constant_range")) == []
    moved = case("push_constant_range").replace("uint flags", "[[vk::offset(32)]] uint flags")
    assert layout_messages(moved) == ["`Push.flags` is at offset 8 in DXIL and 24 in SPIR-V"]


def test_a_plain_push_constant_is_compared_with_its_place_in_globals():
    def found(fields):
        head = (
            f"float before; struct P {{ {fields} }}; [[vk::push_constant]] P p; RWBuffer<float> o;"
        )
        return layout_messages(compute(head, "o[0] = p.b + before;"))

    assert found("float4 a; float b;") == []
    # An array's elements take 16 bytes in a cbuffer, all but the last, and 4 in a push constant.
    assert found("float a[2]; float b;") == [
        "`p.a` is float32[2], stride 16 in DXIL and float32[2], stride 4 in SPIR-V"
    ]


def root(text):
    source = f'[RootSignature("{text}")] void main() {{}}'
    return reflection(source, "dxil", "ps_6_0").root_signature


USER = """
Texture2D Maps[3] : register(t2, space1); RWStructuredBuffer<uint> Log : register(u1);
Buffer<float> Many[] : register(t0, space2);
float4 main() : SV_Target { return Maps[1][uint2(0, 0)] + Many[7][Log.IncrementCounter()]; }"""
MAPS, LOG = "SRV(t1, space=1, numDescriptors=4)", "DescriptorTable(UAV(u1))"
GOOD = f"DescriptorTable({MAPS}, SRV(t0, space=2)), {LOG}"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", None),
        ("numDescriptors=4", "numDescriptors=3", "`Maps` (t2, space1) is not in the root"),
        ("SRV(t1,", "SRV(t3,", "`Maps` (t2, space1) is not in the root"),
        ("space=2", "space=3", "`Many` (t0, space2) is not in the root"),
        ("UAV(u1)", "SRV(t1)", "`Log` (u1, space0) is not in the root"),
        ("(u1)", "(u1), visibility=SHADER_VISIBILITY_PIXEL", None),
        ("(u1)", "(u1), visibility=SHADER_VISIBILITY_VERTEX", "visible only to the vertex stage"),
        (LOG, "UAV(u1)", "is a root descriptor, which cannot have a counter"),
        (LOG, f"{LOG}, RootFlags(DENY_PIXEL_SHADER_ROOT_ACCESS)", "is denied to the pixel stage"),
    ],
)
def test_root_signature_coverage_matches_the_validator_s(old, new, expected):
    text = GOOD.replace(old, new)
    found = messages(uncovered(reflection(USER, "dxil", "ps_6_0"), root(text)))
    assert expected in found[0] if expected else not found
    embedded = USER.replace("float4 main", f'[RootSignature("{text}")] float4 main')
    assert compiler().compile(embedded.encode(), ["test.hlsl", "-T", "ps_6_0"]).ok == (not found)


def test_a_heap_needs_its_root_flag():
    shader = reflection(
        compute("", "RWBuffer<uint> b = ResourceDescriptorHeap[0]; b[0] = 1;"), "dxil"
    )
    (found,) = uncovered(shader, root("CBV(b0)"))
    assert found.help == "add `RootFlags(CBV_SRV_UAV_HEAP_DIRECTLY_INDEXED)`"
    assert not list(uncovered(shader, root("RootFlags(CBV_SRV_UAV_HEAP_DIRECTLY_INDEXED)")))


def vertex(target, outputs="", declarations="", body=""):
    source = f"""struct Out {{ float4 p : SV_Position; {outputs} }}; {declarations}
    Out main() {{ Out o = (Out)1; {body} return o; }}"""
    return reflection(source, target, "vs_6_0")


def pixel(target, inputs="", declarations="", value="0"):
    source = f"""struct In {{ float4 p : SV_Position; {inputs} }}; {declarations}
    float4 main(In v) : SV_Target {{ return v.p + {value}; }}"""
    return reflection(source, target, "ps_6_0")


@both_targets
@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ("float4 a : A; float4 b : B;", None),
        ("float4 a : a0; float2 b : B;", None),
        ("float4 a : A; float4 b : B; bool front : SV_IsFrontFace;", None),
        ("float4 a : A; uint4 b : B;", "`B0` is float32x4 in the vertex shader and uint32x4 in"),
        ("float4 b : B; float4 a : A;", "`B0` is at location"),
        ("float4 a : A; float4 c : B; float4 b : C;", "`C0` is an input of the pixel shader, but"),
        ("float4 a : A; float4 b[2] : B;", "`B1` is an input of the pixel shader, but"),
    ],
)
def test_vertex_to_pixel(target, inputs, expected):
    value = "v.a.x + v.b[1].x"
    shaders = [vertex(target, "float4 a : A; float4 b : B;"), pixel(target, inputs, value=value)]
    found = messages(pipeline.check(shaders))
    assert found[0].startswith(expected) if expected else not found


def test_vulkan_links_by_location_and_d3d_by_semantic():
    def check(target):
        return list(
            pipeline.check(
                [vertex(target, "float a : A;"), pixel(target, "float a : Z;", value="v.a")]
            )
        )

    assert not check("spirv")
    assert check("dxil")


def mesh_stage(target, profile, entry, old="", new=""):
    source = case("payload").replace(old, new)
    return reflection(source, target, profile, "-E", entry)


@both_targets
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", []),
        ("uint3 spare;", "uint2 spare;", ["`payload.spare` is uint32x3 in the amplification"]),
        ("uint used; uint3 spare;", "uint3 spare; uint used;", ["`payload.used` is at offset 0"]),
        ("tiles[32];", "tiles[32]; uint more;", ["`payload` has 528 bytes in the amplification"]),
    ],
)
def test_amplification_to_mesh(target, old, new, expected):
    shaders = [
        mesh_stage(target, "as_6_5", "amplify"),
        mesh_stage(target, "ms_6_5", "mesh", old, new),
    ]
    found = messages(pipeline.check(shaders))
    assert [
        message[: len(start)] for message, start in zip(found, expected, strict=True)
    ] == expected


@both_targets
def test_mesh_to_pixel(target):
    mesh = mesh_stage(target, "ms_6_5", "mesh", "SV_Position;", "SV_Position; float4 a : A, b : B;")

    def check(inputs):
        return messages(pipeline.check([mesh, pixel(target, inputs, value="v.b")]))

    assert check("float4 a : A, b : B;") == []
    assert (
        "`B0` is float32x4 in the mesh shader and int32x4" in check("float4 a : A; int4 b : B;")[0]
    )
    # D3D12 matches a mesh shader's outputs by semantic, but Vulkan still goes by location.
    assert len(check("float4 b : B;")) == (target == "spirv")


def pair(target, first, second):
    return [vertex(target, "", first, "o.p = A[0];"), pixel(target, "", second, "A[0]")]


@both_targets
def test_a_resource_that_moves_between_stages(target):
    shaders = pair(target, "Buffer<float> A : register(t0);", "Buffer<float> A : register(t1);")
    (found,) = pipeline.check(shaders)
    assert found.code == "link-mismatch"
    assert found.message.startswith(
        "`A` is at t0" if target == "dxil" else "`A` is at set 0, binding 0"
    )


@both_targets
def test_a_buffer_whose_members_move_between_stages(target):
    shaders = pair(target, "cbuffer C { float4 A; };", "cbuffer C { float4 before, A; };")
    expected = "`C.A` is at offset 0 in the vertex shader and 16 in the pixel shader"
    assert messages(pipeline.check(shaders)) == [expected]


@both_targets
def test_only_vulkan_needs_stages_to_agree_on_a_slot(target):
    shaders = pair(
        target, "cbuffer C : register(b0) { float4 A; };", "Buffer<float> A : register(t0);"
    )
    assert len(list(pipeline.check(shaders))) == (target == "spirv")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("cbuffer V { float4 m; };", "cbuffer P { float4 m; };", None),
        ("cbuffer V { float4 m, n; };", "cbuffer P { float4 m; };", None),
        ("cbuffer V { float4 m; };", "cbuffer P { float4 n; };", "`V` with `m` in the vertex shader and `P` with `n`"),
        ("cbuffer C { float4 m; };", "cbuffer C { float4 n; };", "`C` with `m` in the vertex shader and `C` with `n`"),
        ("float4 m;", "float4 n;", "`$Globals` with `m` in the vertex shader and `$Globals` with `n`"),
        ("cbuffer V { float4 m; };", "cbuffer P { float4 n, m; };", "`V` (`V.m` is at offset 0) in the vertex shader and `P` (16)"),
    ],
)  # fmt: skip
def test_two_buffers_on_one_binding(first, second, expected):
    def check(target):
        value = "m" if " m" in second else "n"
        shaders = [vertex(target, "", first, "o.p = m;"), pixel(target, "", second, value)]
        return messages(pipeline.check(shaders))

    wanted = [f"set 0, binding 0 is {expected} in the pixel shader"] if expected else []
    assert check("spirv") == wanted
    assert check("dxil") == []


@pytest.mark.parametrize(
    ("second", "value", "expected"),
    [
        ("Texture2D<float> B;", "B[int2(0, 0)]", None),
        ("Texture2D<uint> B;", "B[int2(0, 0)]", "`B` (2d of uint)"),
        ("Texture3D B;", "B[int3(0, 0, 0)]", "`B` (3d of float)"),
        ("Texture3D B[];", "B[1][int3(0, 0, 0)]", None),
    ],
)
def test_two_textures_on_one_binding(second, value, expected):
    first = vertex("spirv", "", "Texture2D A;", "o.p = A[int2(0, 0)];")
    found = messages(pipeline.check([first, pixel("spirv", "", second, value)]))
    start = "set 0, binding 0 is `A` (2d of float) in the vertex shader"
    assert found == ([f"{start} and {expected} in the pixel shader"] if expected else [])


def test_a_counter_that_moves_between_stages():
    log = "RWStructuredBuffer<float> A : register(u0);"
    shaders = [
        vertex("spirv", "", log, "A[A.IncrementCounter()] = 1;"),
        pixel(
            "spirv", "", log + "Buffer<uint> B : register(t1);", "A[A.IncrementCounter()] + B[0]"
        ),
    ]
    assert messages(pipeline.check(shaders)) == [
        "the counter of `A` is at set 0, binding 1 in the vertex shader "
        "and set 0, binding 2 in the pixel shader",
        "set 0, binding 1 is the counter of `A` in the vertex shader "
        "and `B` (uniform_texel_buffer) in the pixel shader",
    ]


def test_one_stage_s_root_signature_must_cover_the_others():
    first = reflection(
        '[RootSignature("CBV(b0)")] float4 main() : SV_Position { return 0; }', "dxil", "vs_6_0"
    )
    (found,) = pipeline.check([first, pixel("dxil", "", "Buffer<float> A : register(t3);", "A[0]")])
    assert (found.code, found.help) == ("root-signature", "add `DescriptorTable(SRV(t3))`")
    other = reflection('[RootSignature("CBV(b1)")] void main() {}', "dxil", "ps_6_0")
    assert "root signatures differ" in messages(pipeline.check([first, other]))[0]


def test_merged_layouts_have_stage_masks():
    shared = """cbuffer C : register(b0) { float4 c; }; struct P { float4 p; };
    [[vk::push_constant]] P push;
    Texture2D T : register(t2, space1); SamplerState S : register(s2, space1);
    [[vk::counter_binding(5)]] AppendStructuredBuffer<uint> Log : register(u1);"""
    merged = pipeline.merge(
        [
            vertex("spirv", "", shared, "o.p = c + push.p; Log.Append(1);"),
            pixel("spirv", "", shared, "c + push.p + T.Sample(S, 0)"),
        ]
    )
    # VK_SHADER_STAGE_VERTEX_BIT is 1 and VK_SHADER_STAGE_FRAGMENT_BIT 16.
    assert [
        (s.set, b.binding, b.descriptor_type, b.stage_mask, b.names, b.is_counter)
        for s in merged.sets
        for b in s.bindings
    ] == [
        (0, 0, "uniform_buffer", 17, ("C",), False),
        (0, 1, "storage_buffer", 1, ("Log",), False),
        (0, 5, "storage_buffer", 1, ("Log",), True),
        (1, 2, "combined_image_sampler", 16, ("T", "S"), False),
    ]
    assert merged.push_constant_ranges == (
        pipeline.PushConstantRange(0, 16, ("vertex", "pixel"), 17),
    )


def test_a_constant_buffer_named_as_its_only_field():
    source = compute(
        "struct Light { float power; }; struct Block { Light light; };"
        "ConstantBuffer<Block> light; RWBuffer<float> o;",
        "o[0] = light.light.power;",
    )
    assert not list(mismatches(reflection(source, "dxil"), reflection(source, "spirv")))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("float a; float b;", []),
        ("[[vk::offset(8)]] float a;", []),
        (
            "float b; float a;",
            ["`p.a` is at offset 0 in the vertex shader and 4 in the pixel shader"],
        ),
    ],
)
def test_push_constants_that_move_between_stages(fields, expected):
    source = "struct P {{ {} }}; [[vk::push_constant]] P p; float4 main() : {} {{ return p.a; }}"
    vertex = reflection(source.format("float a; float b;", "SV_Position"), "spirv", "vs_6_6")
    pixel = reflection(source.format(fields, "SV_Target"), "spirv", "ps_6_6")
    assert messages(pipeline.check([vertex, pixel])) == expected


def test_a_clip_distance_that_nothing_writes():
    vertex = reflection("float4 main() : SV_Position { return 1; }", "dxil", "vs_6_6")
    source = (
        "float4 main(float4 p : SV_Position, float c : SV_ClipDistance) : SV_Target { return c; }"
    )
    (found,) = pipeline.check([vertex, reflection(source, "dxil", "ps_6_6")])
    assert found.message.startswith("`SV_CLIPDISTANCE0` is an input of the pixel shader, but not")
