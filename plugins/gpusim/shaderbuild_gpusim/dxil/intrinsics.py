"""The `dx.op` calls that use no resource, by opcode.

Each takes the builder, the types of the result's fields and the call's arguments.
"""

from collections.abc import Callable, Sequence
from typing import Any

from shaderbuild_gpusim.builder import Builder
from shaderbuild_gpusim.ir import (
    BOOL,
    F16,
    F32,
    F64,
    U8,
    U32,
    Type,
    Value,
    constant,
)

Translation = Callable[..., Any]

_DIRECT = {
    6: "abs",
    **dict(enumerate("is_nan is_inf is_finite is_normal cos sin tan acos asin atan".split(), 8)),
    **dict(enumerate("cosh sinh tanh exp2 fract log2 sqrt rsqrt round floor ceil".split(), 18)),
    **dict(enumerate("trunc reverse_bits count_bits low_bit".split(), 29)),
    **dict(enumerate("max min smax smin max min".split(), 35)),
    47: "fma",
    50: "msad",
    110: "wave_is_first",
    111: "wave_lane",
    112: "wave_size",
    117: "wave_read",
    118: "wave_first",
}
_CASTS = {
    **dict.fromkeys(range(124, 130), "bitcast"),
    132: "convert",
    133: "to_signed",
    134: "to_unsigned",
}
_IDS = {93: "thread_id", 94: "group_id", 95: "group_thread_id", 96: "group_index"}


def _direct(op: str) -> Translation:
    return lambda b, types, *args: b.op(op, *args, type=types[0])


def _id(name: str) -> Translation:
    return lambda b, _, *axis: b.op("input", detail=(name, int(axis[0].constant) if axis else 0))


def _derivative(axis: int, fine: bool) -> Translation:
    return lambda b, _, value: b.derivative(value, axis, fine)


def _from_the_top(op: str) -> Translation:
    def translate(b: Builder, _: Sequence[Type], value: Value) -> Value:
        place = b.op(op, value)
        flipped = b.op("sub", 8 * value.type.itemsize - 1, place)
        return b.op("select", b.op("eq", place, -1), place, flipped)

    return translate


def _dot(b: Builder, _: Sequence[Type], *args: Value) -> Value:
    return b.dot(args[: len(args) // 2], args[len(args) // 2 :])


def _dot_halves(b: Builder, types: Sequence[Type], total: Value, *halves: Value) -> Value:
    return b.op("add", total, _dot(b, types, *(b.cast("convert", half, F32) for half in halves)))


def _dot_bytes(is_signed: bool) -> Translation:
    return lambda b, _, total, x, y: b.op(
        "add", total, b.dot(b.unpack_bytes(x, is_signed), b.unpack_bytes(y, is_signed))
    )


def _pack(b: Builder, _: Sequence[Type], mode: Value, *parts: Value) -> Value:
    if mode.constant:
        low, high = (0, 255) if mode.constant == 1 else (-128, 127)
        parts = tuple(b.clamp(part, low, high, "s") for part in parts)
    return b.join([b.cast("convert", part, U8) for part in parts], U32)


def _bit_field(op: str) -> Translation:
    return lambda b, _, width, offset, *values: b.op(
        op, *values[::-1], offset, b.op("and", width, 31)
    )


def _arithmetic_across(op: str) -> Translation:
    def translate(b: Builder, _: Sequence[Type], value: Value, kind: Value, sign: Value) -> Value:
        combine = ("add", "mul", "min", "max")[kind.constant]
        is_signed = kind.constant >= 2 and value.type.kind == "u" and not sign.constant
        return b.wave(op, "s" * bool(is_signed) + combine, value)

    return translate


def _multi_prefix(b: Builder, _: Sequence[Type], value: Value, *args: Value) -> Value:
    return b.wave("prefix", ("add", "and", "or", "xor", "mul")[args[4].constant], value, *args[:4])


def _count(op: str) -> Translation:
    return lambda b, _, flag, *mask: b.wave(op, "add", b.cast("convert", flag, U32), *mask)


OPERATIONS: dict[int, Translation] = {
    **{opcode: _direct(op) for opcode, op in (_DIRECT | _CASTS).items()},
    **{opcode: _id(name) for opcode, name in _IDS.items()},
    7: lambda b, _, x: b.clamp(x, 0, 1),
    33: _from_the_top("high_bit"),
    34: _from_the_top("shigh_bit"),
    41: lambda b, _, x, y: b.multiply_wide(x, y, True)[::-1],
    42: lambda b, _, x, y: b.multiply_wide(x, y, False)[::-1],
    43: lambda b, _, x, y: (b.op("udiv", x, y), b.op("urem", x, y)),
    44: lambda b, _, x, y: b.with_carry("add", x, y),
    45: lambda b, _, x, y: b.with_carry("sub", x, y),
    **dict.fromkeys((46, 48, 49), lambda b, _, x, y, z: b.mad(x, y, z)),
    51: _bit_field("sextract"),
    52: _bit_field("extract"),
    53: _bit_field("insert"),
    **dict.fromkeys((54, 55, 56), _dot),
    71: lambda b, _, status: b.op("ne", status, 0),
    80: lambda b, _, mode: b.barrier(mode.constant & 1, mode.constant & 8, mode.constant & 6),
    83: _derivative(0, fine=False),
    84: _derivative(1, fine=False),
    85: _derivative(0, fine=True),
    86: _derivative(1, fine=True),
    101: lambda b, _, low, high: b.join([low, high], F64),
    102: lambda b, _, x: b.split(x, U32),
    113: lambda b, _, flag: b.wave("reduce", "or", flag),
    114: lambda b, _, flag: b.wave("reduce", "and", flag),
    115: lambda b, _, x: b.all_equal(x),
    116: lambda b, types, flag: b.emit("wave_ballot", types, flag),
    119: _arithmetic_across("reduce"),
    120: lambda b, _, x, kind: b.wave("reduce", ("and", "or", "xor")[kind.constant], x),
    121: _arithmetic_across("prefix"),
    122: lambda b, _, x, lane: b.quad(x, 0, lane),
    123: lambda b, _, x, direction: b.quad(x, 3, int(direction.constant) + 1),
    130: lambda b, _, x: b.join([b.op("to_half_towards_zero", x, type=F16)], U32),
    131: lambda b, _, x: b.unpack_halves(x)[0],
    135: _count("reduce"),
    136: _count("prefix"),
    162: _dot_halves,
    163: _dot_bytes(is_signed=True),
    164: _dot_bytes(is_signed=False),
    165: lambda b, types, x: b.emit("wave_match", types, x),
    166: _multi_prefix,
    167: _count("prefix"),
    219: lambda b, types, mode, x: b.unpack_bytes(x, bool(mode.constant), types[0]),
    220: _pack,
    221: lambda b, _: constant(BOOL, False),
    222: lambda b, _, flag, every: b.quad_vote("and" if every.constant else "or", flag),
    244: lambda b, _, kinds, mode: b.barrier(
        mode.constant & 1, kinds.constant & 2, kinds.constant & 1
    ),
    245: lambda b, _, resource, mode: b.barrier(mode.constant & 1, False, True),
}
