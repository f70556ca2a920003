"""Idle constants: those that DXC computes in every entry point, though the shader never reads them.

A slice needs their code, which changes how the rest is optimised, but not their values. So where
any values would do, it gets them with their numbers blanked, and tuning one rebuilds only the
shaders that read it. That holds for plain floating-point maths: no index, condition or integer.
"""

import re
from collections.abc import Collection

from shaderbuild_frontend_hlsl.slicing.constants import FLOATING

_BLANK = "0.50000000"

_DECLARATION = re.compile(rf"(?:static const|const static) {FLOATING.pattern} \w+ = (.*) ;\n")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_SUFFIX = r"[fFhH]?(?:\.[xr]+)?"
_LITERAL = re.compile(rf"(?<= ){_NUMBER}(?={_SUFFIX} )")
_PLAIN = re.compile(rf"{FLOATING.pattern}|{_NUMBER}{_SUFFIX}|[-+*/(),]|\.[xyzwrgba]+")
INTRINSICS = frozenset(
    """abs acos asin atan atan2 ceil clamp cos cross degrees distance dot exp exp2 floor fmod frac
    length lerp log log2 log10 mad max min mul normalize pow radians rcp round rsqrt saturate sin
    smoothstep sqrt step tan transpose trunc""".split()
)


def is_plain(declaration: str, others: Collection[str]) -> bool:
    """`others` are the names of plain constants."""
    found = _DECLARATION.fullmatch(declaration)
    if not found:
        return False
    return all(map(_PLAIN.fullmatch, {*found[1].split()}.difference(others, INTRINSICS)))


def blanked(declaration: str) -> str:
    return _LITERAL.sub(_BLANK, declaration)


def is_blanked(declaration: str) -> bool:
    return {*_LITERAL.findall(declaration)} == {_BLANK}
