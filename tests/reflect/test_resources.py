import msgspec
import pytest

from reflect import d3d_reflection, spirv_cross
from reflect.shaders import (
    DX_LAYOUT,
    binary,
    both_targets,
    by_name,
    case,
    compiler,
    compute,
    reflection,
)
from shaderbuild_reflect.model import Heap, Range
from shaderbuild_reflect.read import reflect


@both_targets
def test_every_kind_of_descriptor(target):
    found = {
        r.name: (r.kind, r.descriptor_type, r.set, r.binding, r.access, r.dimension, r.format)
        for r in reflection(case("kinds"), target).resources
    }
    read, write = "read", "read_write"
    assert found == {
        "Tints": ("constant_buffer", "uniform_buffer", 3, 0, read, None, None),
        "Table": ("texture_buffer", "storage_buffer", 0, 1, read, None, None),
        "Samples": ("texture", "sampled_image", 0, 2, read, "2d_ms_array", "int32"),
        "Sky": ("texture", "sampled_image", 0, 3, read, "cube", "float32"),
        "Indices": ("typed_buffer", "uniform_texel_buffer", 0, 4, read, None, "uint32"),
        "Bytes": ("byte_address_buffer", "storage_buffer", 0, 5, read, None, None),
        "Scene": ("acceleration_structure", "acceleration_structure_khr", 0, 6, read, None, None),
        "Linear": ("sampler", "sampler", 0, 7, read, None, None),
        "Volume": ("texture", "storage_image", 0, 8, write, "3d", "float32"),
        "Totals": ("typed_buffer", "storage_texel_buffer", 0, 9, write, None, "int32"),
        "Log": ("byte_address_buffer", "storage_buffer", 0, 10, write, None, None),
    }


def test_vulkan_only_descriptors():
    source = """
    [[vk::input_attachment_index(2)]] SubpassInput<float4> Before;
    [[vk::combinedImageSampler]] [[vk::binding(5)]] Texture2D Image;
    [[vk::combinedImageSampler]] [[vk::binding(5)]] SamplerState State;
    [[vk::image_format("rgba8")]] RWTexture2D<float4> Out;
    void main() { Out[uint2(0, 0)] = Before.SubpassLoad() + Image.Sample(State, 0); }"""
    found = by_name(reflection(source, "spirv", "ps_6_0").resources)
    assert (found["Before"].kind, found["Before"].input_attachment_index) == ("input_attachment", 2)
    assert (found["Image"].descriptor_type, found["Image"].binding) == ("combined_image_sampler", 5)
    assert found["Out"].image_format == "rgba8"


@both_targets
def test_an_unbounded_array_and_an_array_of_one(target):
    found = reflection(case("unbounded_array"), target).resources
    assert {r.name: (r.count, r.is_array, r.set) for r in found} == {
        "Atlas": ("unbounded", True, 1),
        "Single": (1, True, 2),
        "Dst": (1, False, 0),
    }


@pytest.mark.parametrize(
    ("target", "profile"),
    [("spirv", "cs_6_6"), *(("dxil", p) for p in ("cs_6_0", "cs_6_6", "lib_6_3", "lib_6_6"))],
)
def test_how_arrays_are_indexed(target, profile):
    source = compute(
        """Buffer<uint> Fixed[4] : register(t0), Moving[4] : register(t4), Loose[] : register(t8);
        RWBuffer<uint> Out : register(u20); [shader("compute")]""",
        "Out[0] = Fixed[2][i] + Moving[i][0] + Loose[i][0] + Loose[NonUniformResourceIndex(i)][1];",
    )
    assert {r.name: r.indexing for r in reflection(source, target, profile).resources} == {
        "Fixed": "constant",
        "Moving": "dynamic",
        "Loose": "non_uniform",
        "Out": "constant",
    }


def test_heaps():
    source = compute(
        "RWBuffer<float4> Out;",
        """Texture2D image = ResourceDescriptorHeap[NonUniformResourceIndex(i)];
        SamplerState state = SamplerDescriptorHeap[3];
        Out[0] = image.SampleLevel(state, 0, 0);""",
    )
    found = reflection(source, "dxil")
    assert found.heaps == (Heap("resource", "non_uniform"), Heap("sampler", "constant"))
    assert {"ResourceDescriptorHeapIndexing", "SamplerDescriptorHeapIndexing"} <= {
        *found.capabilities
    }


def test_spirv_heaps_are_the_arrays_that_newer_compilers_name_after_them():
    source = compute("Buffer<uint> ResourceDescriptorHea_[]; RWBuffer<uint> Out : register(u1);",
                     "Out[0] = ResourceDescriptorHea_[i][0];")  # fmt: skip
    module = binary(source, "spirv").replace(b"Hea_", b"Heap")
    assert reflect(module).heaps == (Heap("resource", "dynamic"),)


@both_targets
def test_matrices_and_tucked_members(target):
    bone = by_name(reflection(case("matrix_layout"), target, "cs_6_6", DX_LAYOUT).resources)["Bone"]
    skew, _, pose, weights, _ = bone.members
    assert [m.offset for m in bone.members] == [0, 40, 48, 96, 116]
    assert (skew.rows, skew.columns, skew.row_major, skew.matrix_stride) == (2, 3, False, 16)
    assert (pose.rows, pose.columns, pose.row_major, pose.size) == (3, 4, True, 48)
    assert (weights.array, weights.array_stride, weights.size) == ((2,), 16, 20)
    assert bone.size == 120


def test_arrays_of_the_smallest_matrices():
    source = compute(
        "float1x1 a[1]; float3x1 b[1]; float1x3 c[3]; RWBuffer<float> Out;", "Out[0] = a[0];"
    )
    members = by_name(reflection(source, "dxil").resources)["$Globals"].members
    assert [(m.array, m.rows, m.columns) for m in members] == [
        ((1,), 1, 1),
        ((1,), 3, 1),
        ((3,), 1, 3),
    ]


def test_the_default_spirv_layout():
    bone = by_name(reflection(case("matrix_layout"), "spirv").resources)["Bone"]
    assert [m.offset for m in bone.members] == [0, 48, 64, 112, 144]


@both_targets
def test_nested_structs_and_odd_widths(target):
    shader = reflection(case("layouts"), target, "cs_6_6", "-enable-16bit-types", DX_LAYOUT)
    found = by_name(shader.resources)
    outer, grid = found["Constants"].members
    pair = outer.members[1]
    # Inner: three columns of 8 bytes end at 40; the array starts a register; the double ends at 80.
    assert [(m.name, m.offset) for m in pair.members] == [
        ("skew", 0), ("small", 40), ("flags", 48), ("wide", 72)
    ]  # fmt: skip
    assert (pair.struct_name, pair.array, pair.array_stride) == ("Inner", (2,), 80)
    assert [(m.name, m.type, m.offset) for m in outer.members[2:]] == [
        ("low", "uint32", 176),
        ("poses", "float32", 192),
        ("address", "uint64", 288),
        ("cell", "int16", 296),
    ]
    assert (grid.offset, grid.array, grid.array_stride, grid.size) == (304, (3, 2), 16, 84)
    packed = found["Elements"].members
    assert [m.offset for m in packed[1].members] == [0, 24, 28, 40]
    assert [m.offset for m in packed[:4]] == [0, 16, 112, 116]
    (element,) = found["Matrices"].members
    assert (element.name, element.matrix_stride, found["Matrices"].stride) == ("$Element", 12, 36)


@both_targets
def test_both_spellings_of_a_constant_buffer_list_the_fields(target):
    source = compute(
        "struct T { float a, b; }; ConstantBuffer<T> x; cbuffer y { T y; }; RWBuffer<float> Out;",
        "Out[0] = x.a + y.b;",
    )
    found = by_name(reflection(source, target).resources)
    assert [m.name for m in found["x"].members + found["y"].members] == ["a", "b", "a", "b"]


def test_a_push_constant_range():
    spirv = reflection(case("push_constant_range"), "spirv")
    (block,) = spirv.push_constants
    assert (block.name, block.offset, block.size) == ("Push", 8, 12)
    assert [m.offset for m in block.members] == [8, 12, 16]
    assert [r.name for r in spirv.resources] == ["Dst"]
    push = by_name(reflection(case("push_constant_range"), "dxil").resources)["Push"]
    assert (push.kind, push.register_class, push.binding) == ("constant_buffer", "b", 0)


def test_specialization_constants():
    source = compute(
        """[[vk::constant_id(3)]] const int Taps = -4;
        [[vk::constant_id(7)]] const float Gain = 0.5;
        [[vk::constant_id(9)]] const bool Fast = true; RWBuffer<float> Out;""",
        "Out[0] = Fast ? Taps : Gain;",
    )
    assert {
        msgspec.structs.astuple(c) for c in reflection(source, "spirv").specialization_constants
    } == {
        ("Taps", 3, "int32", -4),
        ("Gain", 7, "float32", 0.5),
        ("Fast", 9, "bool", True),
    }


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_the_root_signature(version):
    text = (
        "RootFlags(DENY_HULL_SHADER_ROOT_ACCESS), RootConstants(num32BitConstants=3, b1, space=2), "
        "SRV(t4), DescriptorTable(UAV(u0, numDescriptors=4), CBV(b5, numDescriptors=unbounded), "
        "visibility=SHADER_VISIBILITY_PIXEL), StaticSampler(s9, maxAnisotropy=4)"
    )
    source = f'[RootSignature("{text}")] void main() {{}}'
    flag = "rootsig_" + version.replace(".", "_")
    root = reflection(source, "dxil", "ps_6_0", "-force-rootsig-ver", flag).root_signature
    assert (root.version, root.flags) == (version, ("deny_hull_shader_root_access",))
    assert [(p.kind, p.visibility, p.ranges, p.constants) for p in root.parameters] == [
        ("constants", "all", (Range("b", 2, 1),), 3),
        ("descriptor", "all", (Range("t", 0, 4),), 0),
        ("table", "pixel", (Range("u", 0, 0, 4, 0), Range("b", 0, 5, "unbounded", 4)), 0),
        ("static_sampler", "all", (Range("s", 0, 9),), 0),
    ]
    assert root.parameters[3].sampler["max_anisotropy"] == 4


def test_a_stripped_container_alone_still_gives_its_bindings():
    found = reflection(case("matrix_layout"), "dxil", "cs_6_6", "-Qstrip_reflect")
    assert {(r.register_class, r.binding, r.members) for r in found.resources} == {
        ("b", 0, ()),
        ("u", 1, ()),
    }
    whole = reflection(case("matrix_layout"), "dxil")
    assert found.instructions["total"] == whole.instructions["total"]


def judge(found, target, module):
    if target == "spirv":
        spirv_cross.agree(found, module)
    else:
        d3d_reflection.agree(found, module, compiler())


@both_targets
@pytest.mark.parametrize(
    "name",
    "kinds layouts binding_collision counter_array counter_implicit matrix_layout "
    "push_constant_range unbounded_array".split(),
)
def test_other_tools_agree(name, target):
    module = binary(case(name), target, "cs_6_6", "-enable-16bit-types")
    judge(reflect(module), target, module)


@both_targets
@pytest.mark.parametrize("field", ["binding", "count", "offset", "columns"])
def test_the_other_tools_would_notice_an_error(target, field):
    module = binary(case("matrix_layout"), target)
    plain = msgspec.json.decode(msgspec.json.encode(reflect(module)))
    bone = next(resource for resource in plain["resources"] if resource["name"] == "Bone")
    (bone if field in bone else bone["members"][1])[field] += 1
    with pytest.raises(AssertionError):
        judge(msgspec.convert(plain, type(reflect(module))), target, module)
