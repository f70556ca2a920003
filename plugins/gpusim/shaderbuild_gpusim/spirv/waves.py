"""SPIR-V's subgroup instructions and barriers. Each starts with a scope."""

from collections.abc import Callable
from functools import partial

from shaderbuild_backend_spirv.module import Instruction
from shaderbuild_gpusim.builder import Builder
from shaderbuild_gpusim.ir import BOOL, U32, Unsupported, Value
from shaderbuild_gpusim.spirv.context import Context, Scalars, Translation, each

_WORKGROUP = 2
_GROUP_MEMORY, _DEVICE_MEMORY = 0x100, 0x840
_REDUCE, _INCLUSIVE, _EXCLUSIVE, _PARTITIONED_EXCLUSIVE = 0, 1, 2, 8
_COMBINE = {
    **{f"{kind}{name}": name.lower() for kind in "IF" for name in ("Add", "Mul")},
    **{f"{kind}{name}": name.lower() for kind in "UF" for name in ("Min", "Max")},
    **{f"{kind}{op}": op.lower() for kind in ("Bitwise", "Logical") for op in ("And", "Or", "Xor")},
    "SMin": "smin",
    "SMax": "smax",
}


def _arithmetic(combine: str, c: Context, item: Instruction) -> Scalars:
    builder, how, (values, *mask) = c.builder, item.operands[1], c.args(item, 2)
    if how == _REDUCE:
        return [builder.wave("reduce", combine, value) for value in values]
    is_scan = how in (_INCLUSIVE, _EXCLUSIVE, _PARTITIONED_EXCLUSIVE)
    if not is_scan or combine.endswith(("min", "max")):
        raise Unsupported(f"{item.op} with group operation {how}")
    words = mask[0] if mask else ()
    before = [builder.wave("prefix", combine, value, *words) for value in values]
    return each(partial(builder.op, combine), before, values) if how == _INCLUSIVE else before


def _count_ballot(c: Context, item: Instruction) -> Scalars:
    b, how, counts = c.builder, item.operands[1], []
    end = b.op("wave_size") if how == _REDUCE else b.op("add", b.op("wave_lane"), how == _INCLUSIVE)
    for number, word in enumerate(c.values[item.operands[2]]):
        width = b.clamp(b.op("sub", end, 32 * number), 0, 32, "s")
        counts.append(b.op("count_bits", b.op("extract", word, 0, width)))
    return [b.fold("add", counts)]


def _read(lane: Callable[[Builder, Value], Value]) -> Translation:
    def translate(c: Context, item: Instruction) -> Scalars:
        values, (given,) = c.args(item, 1)
        source = lane(c.builder, c.builder.cast("convert", given, U32))
        return [c.builder.op("wave_read", value, source) for value in values]

    return translate


def _by_component(function: Callable[..., Value]) -> Translation:
    return lambda c, item: each(partial(function, c.builder), *c.args(item, 1))


def _barrier(c: Context, item: Instruction) -> None:
    waits = item.op == "OpControlBarrier" and c.integer(item.operands[0]) == _WORKGROUP
    semantics = c.integer(item.operands[-1])
    c.builder.barrier(waits, semantics & _GROUP_MEMORY, semantics & _DEVICE_MEMORY)


_SUBGROUP: dict[str, Translation] = {
    **{name: partial(_arithmetic, combine) for name, combine in _COMBINE.items()},
    "Elect": lambda c, item: [c.builder.op("wave_is_first", type=BOOL)],
    "All": _by_component(lambda b, flag: b.wave("reduce", "and", flag)),
    "Any": _by_component(lambda b, flag: b.wave("reduce", "or", flag)),
    "AllEqual": lambda c, item: [
        c.builder.fold("and", map(c.builder.all_equal, c.values[item.operands[1]]))
    ],
    "BroadcastFirst": _by_component(lambda b, value: b.op("wave_first", value)),
    "Ballot": lambda c, item: [*c.builder.emit("wave_ballot", [U32] * 4, *c.args(item, 1)[0])],
    "BallotBitCount": _count_ballot,
    "Broadcast": _read(lambda b, lane: lane),
    "Shuffle": _read(lambda b, lane: lane),
    "ShuffleXor": _read(lambda b, mask: b.op("xor", b.op("wave_lane"), mask)),
    "ShuffleUp": _read(lambda b, step: b.op("sub", b.op("wave_lane"), step)),
    "ShuffleDown": _read(lambda b, step: b.op("add", b.op("wave_lane"), step)),
    "QuadBroadcast": _by_component(lambda b, value, lane: b.quad(value, 0, lane)),
    "QuadSwap": _by_component(lambda b, value, way: b.quad(value, 3, int(way.constant) + 1)),
    "QuadAllKHR": lambda c, item: [c.builder.quad_vote("and", *c.args(item)[0])],
    "QuadAnyKHR": lambda c, item: [c.builder.quad_vote("or", *c.args(item)[0])],
    **dict.fromkeys(
        ("PartitionNV", "PartitionEXT"),
        lambda c, item: [*c.builder.emit("wave_match", [U32] * 4, *c.args(item)[0])],
    ),
}

TRANSLATIONS: dict[str, Translation] = {
    **{f"OpGroupNonUniform{name}": translate for name, translate in _SUBGROUP.items()},
    "OpControlBarrier": _barrier,
    "OpMemoryBarrier": _barrier,
}
