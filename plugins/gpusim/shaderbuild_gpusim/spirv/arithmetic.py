"""SPIR-V's instructions on values: arithmetic, conversions and composites."""

import itertools
from functools import partial

from shaderbuild_backend_spirv.module import Instruction
from shaderbuild_gpusim.ir import F16, F32, Unsupported, Value, undefined
from shaderbuild_gpusim.spirv.context import Context, Scalars, Translation, each

_ORDERS = {"LessThan": "lt", "LessThanEqual": "le", "GreaterThan": "gt", "GreaterThanEqual": "ge"}
_TESTS = {"Equal": "eq", "NotEqual": "ne", **_ORDERS}
_DIRECT = {
    **{f"{kind}{name}": name.lower() for kind in "IF" for name in ("Add", "Sub", "Mul")},
    **{name: name.lower() for name in ("UDiv", "SDiv", "SRem", "SMod", "FRem", "FMod", "Not")},
    **{f"Bitwise{name}": name.lower() for name in ("And", "Or", "Xor")},
    **{f"Logical{name}": name.lower() for name in ("And", "Or", "Not")},
    **{
        f"{kind}{name}": _TESTS[name] for kind in ("I", "Logical") for name in ("Equal", "NotEqual")
    },
    **{f"U{name}": test for name, test in _ORDERS.items()},
    **{f"S{name}": f"s{test}" for name, test in _ORDERS.items()},
    "SNegate": "neg",
    "FNegate": "neg",
    "FDiv": "div",
    "UMod": "urem",
    "VectorTimesScalar": "mul",
    "MatrixTimesScalar": "mul",
    "ShiftLeftLogical": "shl",
    "ShiftRightLogical": "shr",
    "ShiftRightArithmetic": "sshr",
    "BitFieldInsert": "insert",
    "BitFieldSExtract": "sextract",
    "BitFieldUExtract": "extract",
    "BitReverse": "reverse_bits",
    "BitCount": "count_bits",
    "IsNan": "is_nan",
    "IsInf": "is_inf",
}
_CASTS = {
    **dict.fromkeys(("ConvertUToF", "UConvert", "FConvert", "ConvertUToPtr"), "convert"),
    **dict.fromkeys(("ConvertSToF", "SConvert"), "sconvert"),
    "ConvertFToU": "to_unsigned",
    "ConvertFToS": "to_signed",
}


def direct(op: str, c: Context, item: Instruction, start: int = 0) -> Scalars:
    found = each(partial(c.builder.op, op), *c.args(item, start))
    return [c.builder.cast("convert", value, c.result(item)) for value in found]


def _cast(op: str, c: Context, item: Instruction) -> Scalars:
    return [c.builder.cast(op, value, c.result(item)) for value in c.args(item)[0]]


def _compare(test: str, ordered: bool, c: Context, item: Instruction) -> Scalars:
    return each(partial(c.builder.compare_floats, test, ordered), *c.args(item))


def _bitcast(c: Context, item: Instruction) -> Scalars:
    (values,), type = _plain(c.args(item)), c.result(item)
    if values[0].type.itemsize >= type.itemsize:
        return [part for value in values for part in c.builder.split(value, type)]
    step = type.itemsize // values[0].type.itemsize
    return [c.builder.join(values[at : at + step], type) for at in range(0, len(values), step)]


def _plain(args: list[Scalars]) -> list[Scalars]:
    if not all(isinstance(arg, list) for arg in args):
        raise Unsupported("arithmetic on SPIR-V pointers")
    return args


def _pairs(c: Context, item: Instruction) -> Scalars:
    """The instructions that give a struct of two results."""
    builder, found = c.builder, []
    for a, b in zip(*c.args(item), strict=True):
        if "Mul" in item.op:
            found.append(builder.multiply_wide(a, b, item.op == "OpSMulExtended"))
        else:
            value, carry = builder.with_carry("add" if "Add" in item.op else "sub", a, b)
            found.append([value, builder.cast("convert", carry, a.type)])
    return [pair[0] for pair in found] + [pair[1] for pair in found]


def _integer_dot(c: Context, item: Instruction) -> Scalars:
    builder, type, vectors = c.builder, c.result(item), []
    signs = item.op != "OpUDot", item.op == "OpSDot"
    for id, is_signed in zip(item.operands, signs, strict=False):
        values, widen = c.values[id], "sconvert" if is_signed else "convert"
        values = builder.unpack_bytes(values[0], is_signed) if len(values) == 1 else values
        vectors.append([builder.cast(widen, value, type) for value in values])
    return [builder.dot(*vectors)]


def _product(c: Context, item: Instruction) -> Scalars:
    left, right = item.operands
    rows: list[Scalars] = [c.values[left]]
    if item.op != "OpVectorTimesMatrix":
        rows = list(zip(*c.columns(left), strict=True))
    columns = [c.values[right]] if item.op == "OpMatrixTimesVector" else c.columns(right)
    return [c.builder.dot(row, column) for column in columns for row in rows]


def _outer_product(c: Context, item: Instruction) -> Scalars:
    left, right = c.args(item)
    return [c.builder.op("mul", a, b) for b in right for a in left]


def _extract(c: Context, item: Instruction) -> Scalars:
    whole = item.operands[0]
    return list(c.values[whole][c.types.span(c.type_of[whole], item.operands[1:])])


def _insert(c: Context, item: Instruction) -> Scalars:
    values = list(c.values[item.operands[1]])
    values[c.types.span(item.type, item.operands[2:])] = c.values[item.operands[0]]
    return values


def _shuffle(c: Context, item: Instruction) -> Scalars:
    both = [*c.values[item.operands[0]], *c.values[item.operands[1]]]
    return [both[n] if n < len(both) else undefined(both[0].type) for n in item.operands[2:]]


def _extract_dynamic(c: Context, item: Instruction) -> Scalars:
    vector, (index,) = c.args(item)
    found = undefined(vector[0].type)
    for number, value in enumerate(vector):
        found = c.builder.op("select", c.builder.op("eq", index, number), value, found)
    return [found]


def _insert_dynamic(c: Context, item: Instruction) -> Scalars:
    (vector, (new,), (index,)), op = c.args(item), c.builder.op
    return [op("select", op("eq", index, number), new, old) for number, old in enumerate(vector)]


def _quantize(c: Context, value: Value) -> Value:
    return c.builder.cast("convert", c.builder.cast("convert", value, F16), F32)


def _derivative(axes: tuple[int, ...], fine: bool, c: Context, item: Instruction) -> Scalars:
    def change(value: Value) -> Value:
        steps = [c.builder.derivative(value, axis, fine) for axis in axes]
        if len(steps) == 1:
            return steps[0]
        return c.builder.fold("add", [c.builder.op("abs", step) for step in steps])

    return each(change, *c.args(item))


TRANSLATIONS: dict[str, Translation] = {
    **{f"Op{name}": partial(direct, op) for name, op in _DIRECT.items()},
    **{f"Op{name}": partial(_cast, op) for name, op in _CASTS.items()},
    **{
        f"OpF{kind}{name}": partial(_compare, test, kind == "Ord")
        for kind in ("Ord", "Unord")
        for name, test in _TESTS.items()
    },
    **{
        f"Op{name}{grain}": partial(_derivative, axes, grain == "Fine")
        for name, axes in (("DPdx", (0,)), ("DPdy", (1,)), ("Fwidth", (0, 1)))
        for grain in ("", "Fine", "Coarse")
    },
    **dict.fromkeys(("OpIAddCarry", "OpISubBorrow", "OpUMulExtended", "OpSMulExtended"), _pairs),
    **dict.fromkeys(("OpSDot", "OpUDot", "OpSUDot"), _integer_dot),
    **dict.fromkeys(
        ("OpVectorTimesMatrix", "OpMatrixTimesVector", "OpMatrixTimesMatrix"), _product
    ),
    **dict.fromkeys(("OpCopyObject", "OpCopyLogical"), lambda c, item: c.args(item)[0]),
    "OpBitcast": _bitcast,
    "OpQuantizeToF16": lambda c, item: each(partial(_quantize, c), *c.args(item)),
    "OpSelect": lambda c, item: each(partial(c.builder.op, "select"), *_plain(c.args(item))),
    "OpAny": lambda c, item: [c.builder.fold("or", *c.args(item))],
    "OpAll": lambda c, item: [c.builder.fold("and", *c.args(item))],
    "OpDot": lambda c, item: [c.builder.dot(*c.args(item))],
    "OpOuterProduct": _outer_product,
    "OpTranspose": lambda c, item: [
        *itertools.chain(*zip(*c.columns(*item.operands), strict=True))
    ],
    "OpCompositeConstruct": lambda c, item: [*itertools.chain(*c.args(item))],
    "OpCompositeExtract": _extract,
    "OpCompositeInsert": _insert,
    "OpVectorShuffle": _shuffle,
    "OpVectorExtractDynamic": _extract_dynamic,
    "OpVectorInsertDynamic": _insert_dynamic,
}
