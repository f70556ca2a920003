import numpy as np
import pytest
from msgspec.structs import replace

from gpusim.support import builds, compile_text, run, shader, targets, uints, zeros
from shaderbuild_gpusim.api import BindingError, Buffer, Sampler, Shader, Texture, device_address
from shaderbuild_reflect.model import Counter

OUT = "RWStructuredBuffer<uint> Out : register(u0);"
APPEND = """
    AppendStructuredBuffer<uint> Kept : register(u0);
    ConsumeStructuredBuffer<uint> Queue : register(u1);
    [numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex) {
      uint item = Queue.Consume();
      if (item % 2) Kept.Append(item);
    }"""


@pytest.mark.parametrize("flags", ["", "-spirv", "-spirv -fvk-use-scalar-layout", "-spirv -Od"])
def test_fields_follow_each_targets_own_layout(flags):
    text = """
        struct Light { float3 colour; uint2 cell[2]; bool on; };
        cbuffer Scene : register(b0) {
          float first; float3x2 down; row_major float3x2 across; Light lights[2]; double last;
        };
        StructuredBuffer<Light> More : register(t1);
        RWStructuredBuffer<float> Out : register(u2);
        [numthreads(3, 1, 1)] void main(uint i : SV_GroupIndex) {
          Out[i] = float3(down._m01_m11_m21)[i];
          Out[3 + i] = across[i].x;
          Out[6 + i] = lights[1].cell[i % 2].y + More[1].colour[i] * More[1].on + float(last);
        }"""
    rows = [[1, 2], [3, 4], [5, 6]]
    scene = {
        "down": rows,
        "across": rows,
        "lights": [{}, {"cell": [[1, 10], [2, 20]]}],
        "last": 0.5,
    }
    more = Buffer([{}, {"colour": [100, 200, 300], "on": True}])
    built = Shader(compile_text(text, "-T", "cs_6_6", *flags.split()))
    result = built.dispatch([1], {"Scene": scene, "More": more, "Out": zeros(9, np.float32)})
    assert list(result["Out"]) == [2, 4, 6, 1, 3, 5, 110.5, 220.5, 310.5]


@builds
def test_raw_buffers_and_sizes(target):
    text = """
        ByteAddressBuffer In : register(t0);
        StructuredBuffer<float3> Points : register(t1);
        RWByteAddressBuffer Out : register(u0);
        [numthreads(1, 1, 1)] void main() {
          uint bytes, count, stride;
          In.GetDimensions(bytes);
          Points.GetDimensions(count, stride);
          Out.Store3(0, uint3(bytes, count, stride));
          Out.Store<uint64_t>(12, In.Load<uint64_t>(4) + 1);
        }"""
    given = uints(9, 2**32 - 1, 6)
    result = run(text, target, In=given, Points=zeros(15, np.float32), Out=zeros(5))
    assert list(result["Out"]) == [12, 5, 12, 0, 7]


ATOMICS = {
    "Add(CELL, x, old)": lambda cell, x: cell + x,
    "And(CELL, x | 0x7FF0, old)": lambda cell, x: cell & (x | 0x7FF0),
    "Or(CELL, x, old)": lambda cell, x: cell | x,
    "Xor(CELL, x, old)": lambda cell, x: cell ^ x,
    "Min(CELL, x, old)": min,
    "Max(CELL, x, old)": max,
    "Exchange(CELL, x, old)": lambda cell, x: x,
    "CompareExchange(CELL, x & 3, x >> 2 & 3, old)": lambda cell, x: (
        x >> 2 & 3 if cell == x & 3 else cell
    ),
}


@targets
@pytest.mark.parametrize("call", ATOMICS)
@pytest.mark.parametrize("cells", ["Cells", "shared_cells", "Typed"])
def test_atomics_take_turns(target, call, cells):
    text = f"""
        StructuredBuffer<int> In : register(t0);
        RWStructuredBuffer<int> Out : register(u0);
        RWStructuredBuffer<int> Cells : register(u1);
        RWBuffer<int> Typed : register(u2);
        groupshared int shared_cells[3];
        [numthreads(64, 1, 1)] void main(uint i : SV_GroupIndex) {{
          if (i < 3) shared_cells[i] = Typed[i] = Cells[i];
          AllMemoryBarrierWithGroupSync();
          int x = In[i], old;
          Interlocked{call.replace("CELL", f"{cells}[i % 3]")};
          Out[i] = old;
          AllMemoryBarrierWithGroupSync();
          if (i < 3) Out[64 + i] = {cells}[i];
        }}"""
    values = np.random.default_rng(3).integers(-999, 999, 64, np.int32)
    state, expected = [3, 2, 1], []
    for lane, x in enumerate(values.tolist()):
        expected.append(state[lane % 3])
        state[lane % 3] = ATOMICS[call](state[lane % 3], x)
    start, typed = np.array([3, 2, 1], np.int32), zeros(3, np.int32)
    result = run(text, target, In=values, Out=zeros(67, np.int32), Cells=start, Typed=typed)
    assert list(result["Out"]) == expected + state
    assert list(start) == [3, 2, 1]


@builds
def test_append_and_consume(target):
    result = run(APPEND, target, Kept=Buffer(zeros(4), 1), Queue=Buffer(uints(1, 2, 3, 5, 8, 9), 5))
    assert (result.counter("Kept"), result.counter("Queue")) == (3, 1)
    assert sorted(result["Kept"][1:3]) == [3, 5]


@targets
def test_a_wrong_reflection_fails(target):
    right = shader(APPEND, target)
    bind = {"Kept": zeros(4), "Queue": Buffer(uints(1, 2, 3, 5), 4)}
    for change in ({"counter": None}, {"binding": 77, "counter": Counter(0, 78)}):
        first, *rest = right.reflection.resources
        wrong = replace(right.reflection, resources=(replace(first, **change), *rest))
        with pytest.raises(BindingError, match="the shader uses"):
            Shader(right.binary, wrong).dispatch([1], bind)


@pytest.mark.parametrize("target", ["dxil", "spirv -fvk-allow-rwstructuredbuffer-arrays"])
def test_descriptor_arrays_with_counters(target):
    text = """
        RWStructuredBuffer<uint> Bins[3] : register(u2, space1);
        Buffer<uint> Sources[] : register(t5, space2);
        [numthreads(7, 1, 1)] void main(uint i : SV_GroupIndex) {
          uint slot = Bins[NonUniformResourceIndex(i % 3)].IncrementCounter();
          Bins[NonUniformResourceIndex(i % 3)][slot] = Sources[NonUniformResourceIndex(i / 4)][i % 4];
        }"""
    sources = [uints(10, 11, 12, 13), uints(20, 21, 22)]
    result = run(text, target, Bins=[zeros(3) for _ in range(3)], Sources=sources)
    assert [list(each) for each in result["Bins"]] == [[10, 13, 22], [11, 20, 0], [12, 21, 0]]
    assert [result.counter("Bins", n) for n in range(3)] == [3, 2, 2]


def test_heaps():
    text = """
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) {
          RWStructuredBuffer<float2> results = ResourceDescriptorHeap[0];
          Texture2D<float> image = ResourceDescriptorHeap[NonUniformResourceIndex(2 + i)];
          SamplerState nearest = SamplerDescriptorHeap[1];
          results[i].y = image.SampleLevel(nearest, 0.6, 0);
        }"""
    images = [Texture([np.array([[1, 2], [3, last]], np.float32)]) for last in (7, 9)]
    heaps = {
        "ResourceDescriptorHeap": [zeros(4, np.float32), None, *images],
        "SamplerDescriptorHeap": [None, Sampler("point")],
    }
    assert list(run(text, "dxil", **heaps)["ResourceDescriptorHeap"][0]) == [0, 7, 0, 9]


@builds
def test_push_and_specialization_constants(target):
    text = (
        OUT
        + """
        struct Draw { uint first; uint count; };
        [[vk::push_constant]] ConstantBuffer<Draw> Push : register(b1);
        [[vk::constant_id(3)]] const uint Scale = 2;
        [numthreads(1, 1, 1)] void main() { Out[0] = Push.count * Scale + Push.first; }"""
    )
    push = {"first": 1, "count": 5}
    assert run(text, target, [1], {"constants": {"Scale": 10}}, Push=push, Out=zeros(1))["Out"] == [
        51
    ]
    if target.startswith("spirv"):
        assert run(text, target, Push=push, Out=zeros(1))["Out"] == [11]


@pytest.mark.parametrize("target", ["spirv", "spirv -Od"])
def test_device_addresses(target):
    text = """
        cbuffer Links : register(b0) { uint64_t from, to; };
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) {
          uint2 pair = vk::RawBufferLoad<uint2>(from + 8 * i);
          vk::RawBufferStore<uint>(to + 4 * i, pair.x * pair.y);
        }"""
    options = {"addressed": {"From": uints(0, 2, 3, 4, 5), "To": zeros(2)}}
    links = {"from": device_address(0) + 4, "to": device_address(1)}
    assert list(run(text, target, [1], options, Links=links)["To"]) == [6, 20]
    result = shader(text, target).dispatch([1], {"Links": links | {"from": 0}}, **options)
    assert [each.message for each in result.errors] == [
        "uses a device address that is in no buffer"
    ]


@targets
def test_one_array_bound_twice_is_one_buffer(target):
    text = (
        OUT
        + """
        RWStructuredBuffer<uint> Alias : register(u1);
        [numthreads(1, 1, 1)] void main() { Out[0] = 4; DeviceMemoryBarrier(); Alias[1] = Alias[0]; }"""
    )
    shared = zeros(2)
    assert list(run(text, target, Out=shared, Alias=shared)["Out"]) == [4, 4]


def test_resources_that_share_a_vulkan_binding_are_refused():
    text = (
        OUT
        + """
        StructuredBuffer<uint> In : register(t0);
        [numthreads(1, 1, 1)] void main() { Out[0] = In[0]; }"""
    )
    clashing = Shader(compile_text(text, "-T", "cs_6_6", "-spirv"))
    with pytest.raises(BindingError, match="`Out` and `In` are both at set 0, binding 0"):
        clashing.dispatch([1], {"In": zeros(1), "Out": zeros(1)})


def test_an_artifact_loads_from_its_path(tmp_path):
    text = OUT + "[numthreads(1, 1, 1)] void main() { Out[0] = 3; }"
    (tmp_path / "three.dxil").write_bytes(shader(text, "dxil").binary)
    assert Shader(tmp_path / "three.dxil").dispatch(bind={"Out": zeros(1)})["Out"] == [3]
