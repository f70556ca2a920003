import pytest

from reflect.shaders import binary, by_name, case, compute, reflection, validate
from shaderbuild.errors import BinaryError
from shaderbuild_backend_spirv.counters import remove_unused
from shaderbuild_backend_spirv.index import Index
from shaderbuild_backend_spirv.module import parse
from shaderbuild_reflect.model import Counter
from shaderbuild_reflect.read import reflect

PRESERVE = "-fspv-preserve-bindings"


def counters(found):
    return {r.name: (r.binding, r.counter and r.counter.binding) for r in found.resources}


@pytest.mark.parametrize("flags", [(), ("-fspv-reflect",), ("-O0",)])
def test_implicit_counters_belong_to_their_buffers(flags):
    module = binary(case("counter_implicit"), "spirv", "cs_6_6", *flags)
    assert counters(reflect(module)) == {"Visible": (0, 2), "Slots": (1, 4), "Plain": (3, None)}
    assert remove_unused(module)[0] == module


def test_a_dxil_counter_is_part_of_its_register():
    found = reflection(case("counter_implicit"), "dxil")
    assert counters(found) == {"Visible": (0, 0), "Slots": (1, 1), "Plain": (3, None)}


@pytest.mark.parametrize(("target", "counter"), [("spirv", 9), ("dxil", 2)])
def test_an_array_of_counted_buffers(target, counter):
    (bins,) = reflection(case("counter_array"), target).resources
    assert (bins.set, bins.binding, bins.count, bins.counter) == (1, 2, 3, Counter(1, counter))
    assert bins.indexing == "non_uniform"


@pytest.mark.parametrize(
    "flags",
    [(), ("-O0",), ("-Zi",), ("-fspv-preserve-interface",), ("-fspv-target-env=vulkan1.0",)],
)
def test_a_counter_that_nothing_uses_is_removed(flags):
    module = binary(case("counter_phantom"), "spirv", "cs_6_6", PRESERVE, *flags)
    assert reflect(module).resources[0].counter, "this DXC no longer leaves the counter"
    mended = remove_unused(module)[0]
    validate(mended)
    assert b"counter.var" not in mended
    assert counters(reflect(mended)) == {"Dst": (0, None)}


def test_the_decoration_that_links_a_removed_counter_goes_too():
    module = binary(case("counter_phantom"), "spirv", "cs_6_6", PRESERVE, "-fspv-reflect")
    assert "OpDecorateId" in {item.op for item in parse(module).instructions}
    assert "OpDecorateId" not in {item.op for item in parse(remove_unused(module)[0]).instructions}


def test_only_the_unused_counter_goes():
    source = compute(
        """RWStructuredBuffer<uint> Idle : register(u0), Busy : register(u1);
        AppendStructuredBuffer<uint> In : register(u2);
        ConsumeStructuredBuffer<uint> Out : register(u3);
        void set(RWStructuredBuffer<uint> to, uint value) { to[0] = value; }""",
        "set(Idle, Busy.DecrementCounter());",
    )
    module = binary(source, "spirv", "cs_6_6", PRESERVE)
    assert all(resource.counter for resource in reflect(module).resources)
    validate(remove_unused(module)[0])
    kept = {r.name for r in reflect(remove_unused(module)[0]).resources if r.counter}
    assert kept == {"Busy", "In", "Out"}


def test_a_literal_that_equals_the_counter_s_id_is_no_use_of_it():
    module = parse(binary(case("counter_phantom"), "spirv", "cs_6_6", PRESERVE))
    counter = [item for item in module.instructions if item.op == "OpVariable"][-1]
    store = next(item for item in module.instructions if item.op == "OpStore")
    store.operands += (2, counter.id)  # Aligned, and the alignment
    assert b"counter.var" not in remove_unused(module.to_bytes())[0]


def test_debug_information_about_a_counter_is_no_use_of_it():
    flags = PRESERVE, "-fspv-debug=vulkan"
    module = parse(binary(case("counter_phantom"), "spirv", "cs_6_6", *flags))
    dst, counter = Index(module).variables("StorageBuffer")
    records = [item for item in Index(module).by_op["OpExtInst"] if dst.id in item.operands[2:]]
    records[0].operands = tuple(counter.id if w == dst.id else w for w in records[0].operands)
    mended, names = remove_unused(module.to_bytes())
    assert names == ["Dst"]
    validate(mended)


def test_a_buffer_used_only_for_its_counter_still_has_it():
    source = compute(
        "[[vk::counter_binding(7)]] RWStructuredBuffer<uint> Tally; RWBuffer<uint> Out;",
        "Out[0] = Tally.IncrementCounter();",
    )
    tally = by_name(reflection(source, "spirv").resources)["Tally"]
    assert (tally.kind, tally.binding, tally.counter) == ("structured_buffer", None, Counter(0, 7))


def test_the_owner_of_a_counter_is_never_guessed():
    source = compute(
        "namespace a { RWStructuredBuffer<uint> X; } namespace b { RWStructuredBuffer<uint> X; }",
        "a::X[0] = 1; b::X[b::X.IncrementCounter()] = 1;",
    )
    with pytest.raises(BinaryError, match="rename one, or pass -fspv-reflect"):
        reflection(source, "spirv")
    told = reflection(source, "spirv", "cs_6_6", "-fspv-reflect")
    assert [bool(resource.counter) for resource in told.resources] == [False, True]
