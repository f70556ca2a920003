"""LLVM's instructions on scalars: arithmetic, conversions and comparisons."""

from shaderbuild_gpusim.builder import Builder
from shaderbuild_gpusim.dxil.operands import literal
from shaderbuild_gpusim.ir import BOOL, Type, Value

BINARY = {
    **{name: name for name in "add sub mul udiv sdiv urem srem frem and or xor shl".split()},
    **{f"f{name}": name for name in ("add", "sub", "mul", "div")},
    "lshr": "shr",
    "ashr": "sshr",
}
CASTS = {
    **dict.fromkeys(("trunc", "zext", "fptrunc", "fpext", "uitofp"), "convert"),
    **dict.fromkeys(("sext", "sitofp"), "sconvert"),
    "fptoui": "to_unsigned",
    "fptosi": "to_signed",
    "bitcast": "bitcast",
    "addrspacecast": "bitcast",
}


def cast(builder: Builder, opcode: str, value: Value, type: Type) -> Value:
    if opcode == "trunc" and type == BOOL:
        value = builder.op("and", value, 1)
    return builder.cast(CASTS[opcode], value, type)


def compare_integers(builder: Builder, test: str, a: Value, b: Value) -> Value:
    return builder.op(test.removeprefix("u"), a, b)


def compare_floats(builder: Builder, test: str, a: Value, b: Value) -> Value:
    if test in ("ord", "uno"):
        return builder.op("eq", builder.op("unordered", a, b), test == "uno")
    if test in ("true", "false"):
        return literal(BOOL, test)
    return builder.compare_floats(test[1:], test[0] == "o", a, b)
