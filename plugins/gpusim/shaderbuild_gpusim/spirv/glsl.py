"""The GLSL.std.450 instructions.

Where Vulkan allows several formulas, these are the ones that DXC writes into DXIL, so that the
two targets round alike.
"""

import math
from collections.abc import Callable
from functools import partial

from shaderbuild_backend_spirv.module import Instruction
from shaderbuild_gpusim.builder import Builder
from shaderbuild_gpusim.ir import F16, F64, U32, Unsupported, Value, constant
from shaderbuild_gpusim.spirv.arithmetic import direct
from shaderbuild_gpusim.spirv.context import Context, Scalars, each

_SAME = "Round Trunc Floor Ceil Fract Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh"
_DIRECT = {
    **{name: name.lower() for name in f"{_SAME} Exp2 Log2 Sqrt Ldexp SAbs SMin SMax".split()},
    **{f"{kind}{name}": name.lower() for kind in "FNU" for name in ("Min", "Max")},
    "Atan2": "atan2",
    "RoundEven": "round",
    "FAbs": "abs",
    "InverseSqrt": "rsqrt",
    "FindILsb": "low_bit",
    "FindSMsb": "shigh_bit",
    "FindUMsb": "high_bit",
}


def _sign(b: Builder, x: Value, prefix: str = "") -> Value:
    above, below = (b.cast("convert", b.op(prefix + test, x, 0), x.type) for test in ("gt", "lt"))
    return b.op("sub", above, below)


def _smooth_step(b: Builder, low: Value, high: Value, x: Value) -> Value:
    t = b.clamp(b.op("div", b.op("sub", x, low), b.op("sub", high, low)), 0, 1)
    return b.op("mul", b.op("mul", t, t), b.op("sub", 3, b.op("mul", t, 2)))


_BY_COMPONENT: dict[str, Callable[..., Value]] = {
    "FSign": _sign,
    "SSign": partial(_sign, prefix="s"),
    "Radians": lambda b, x: b.op("mul", x, math.pi / 180),
    "Degrees": lambda b, x: b.op("mul", x, 180 / math.pi),
    "Exp": lambda b, x: b.op("exp2", b.op("mul", x, math.log2(math.e))),
    "Log": lambda b, x: b.op("mul", b.op("log2", x), math.log(2)),
    "Pow": lambda b, x, y: b.op("exp2", b.op("mul", b.op("log2", x), y)),
    **dict.fromkeys(("FClamp", "NClamp", "UClamp"), Builder.clamp),
    "SClamp": partial(Builder.clamp, sign="s"),
    "FMix": lambda b, x, y, t: b.mad(b.op("sub", y, x), t, x),
    "Step": lambda b, edge, x: b.op("select", b.op("lt", x, edge), constant(x.type, 0), 1),
    "SmoothStep": _smooth_step,
    "Fma": lambda b, x, y, z: b.op("fma", x, y, z) if x.type == F64 else b.mad(x, y, z),
}


def _scaled(b: Builder, vector: Scalars, factor: Value) -> Scalars:
    return [b.op("mul", value, factor) for value in vector]


def _minus(b: Builder, x: Scalars, y: Scalars) -> Scalars:
    return each(partial(b.op, "sub"), x, y)


def _length(b: Builder, x: Scalars) -> Scalars:
    return [b.op("abs", x[0]) if len(x) == 1 else b.op("sqrt", b.dot(x, x))]


def _cross(b: Builder, x: Scalars, y: Scalars) -> Scalars:
    return [_determinant(b, [x[i], x[j], y[i], y[j]])[0] for i, j in ((1, 2), (2, 0), (0, 1))]


def _face_forward(b: Builder, normal: Scalars, incident: Scalars, reference: Scalars) -> Scalars:
    faces = b.op("lt", b.dot(reference, incident), 0)
    return [b.op("select", faces, value, b.op("neg", value)) for value in normal]


def _refract(b: Builder, incident: Scalars, normal: Scalars, ratio: Scalars) -> Scalars:
    (eta,), cosine = ratio, b.dot(incident, normal)
    k = b.op(
        "sub", 1, b.op("mul", b.op("mul", eta, eta), b.op("sub", 1, b.dot([cosine], [cosine])))
    )
    bent = _minus(
        b, _scaled(b, incident, eta), _scaled(b, normal, b.mad(eta, cosine, b.op("sqrt", k)))
    )
    return [b.op("select", b.op("ge", k, 0), value, 0) for value in bent]


def _determinant(b: Builder, matrix: Scalars) -> Scalars:
    size = math.isqrt(len(matrix))
    if size == 1:
        return matrix
    total = None
    for column in range(size):
        minor = [value for at, value in enumerate(matrix[size:]) if at % size != column]
        term = b.op("mul", matrix[column], _determinant(b, minor)[0])
        total = b.op("sub" if column % 2 else "add", total, term) if total else term
    return [total] if total else []


def _whole_and_part(b: Builder, x: Scalars) -> Scalars:
    whole = [b.op("trunc", value) for value in x]
    return [*_minus(b, x, whole), *whole]


_BY_VECTOR: dict[str, Callable[..., Scalars]] = {
    "Length": _length,
    "Distance": lambda b, x, y: _length(b, _minus(b, x, y)),
    "Normalize": lambda b, x: _scaled(b, x, b.op("rsqrt", b.dot(x, x))),
    "Cross": _cross,
    "FaceForward": _face_forward,
    "Reflect": lambda b, i, n: _minus(b, i, _scaled(b, n, b.op("mul", b.dot(i, n), 2))),
    "Refract": _refract,
    "Determinant": _determinant,
    "ModfStruct": _whole_and_part,
    "FrexpStruct": lambda b, x: [b.op(op, value) for op in ("mantissa", "exponent") for value in x],
    "PackHalf2x16": lambda b, x: [b.join([b.cast("convert", value, F16) for value in x], U32)],
    "UnpackHalf2x16": lambda b, x: b.unpack_halves(*x),
    "PackDouble2x32": lambda b, x: [b.join(x, F64)],
    "UnpackDouble2x32": lambda b, x: b.split(x[0], U32),
}


def translate(c: Context, name: str, item: Instruction) -> Scalars:
    if name in _DIRECT:
        return direct(_DIRECT[name], c, item, 2)
    if name in _BY_COMPONENT:
        return each(partial(_BY_COMPONENT[name], c.builder), *c.args(item, 2))
    if name in _BY_VECTOR:
        return list(_BY_VECTOR[name](c.builder, *c.args(item, 2)))
    raise Unsupported(f"the SPIR-V instruction GLSL.std.450 {name}")
