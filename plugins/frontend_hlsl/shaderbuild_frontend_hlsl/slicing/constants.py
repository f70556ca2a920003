"""Tells which `static const` initialisers DXC folds.

DXC emits every such constant, used or not. One that it cannot fold is computed at the start of the
entry point, which changes how the rest is optimised. DXC folds arithmetic on scalars, and puts
scalars together as vectors, matrices and lists. It folds no operator on those, and no read of one.

Tokens become one-letter shapes: `s` and `v` are scalar and composite values, `d` is a scalar that
is no integer zero, `S`, `V` and `M` are scalar, vector and matrix types, `e` is an enum's, `o` is
an operator, and `?` is anything else.
"""

import functools
import re

SCALAR, DIVISOR, SCALAR_TYPE, ENUM, UNKNOWN = "s", "d", "S", "e", "?"

_NUMBER = r"(?:bool|u?int|dword|half|float|double|min1[026](?:float|u?int)|(?:u?int|float)\d\d_t)"
_BUILT_IN = re.compile(
    rf"""(?P<S>{_NUMBER})|(?P<V>{_NUMBER}\d|vector)|(?P<M>{_NUMBER}\dx\d|matrix)
    |(?P<v>\.?\d.*\.[xr]+)|(?P<s>\.?\d.*|'.*|true|false|RAY_FLAG_\w+)
    |(?P<o>[-+*/&|^~!<>?:]|<<|>>|&&|\|\||[<>=!]=)""",  # not `%`, which folds only for integers
    re.VERBOSE,
)
_NOISE = re.compile(r"(?<!\w)(?:\w+ )?:: |\bunsigned |(?<=\b(?:vector|matrix)) < [^<>]* >")
# Integers are not folded if the divisor is zero.
_DIVISION = re.compile(r"(\S+) / (?![1-9]|\d*\.|\( float \)|float \()(?=(\S+))")
_FLOAT = re.compile(r"\d*\.")
_NOT_ZERO = re.compile(r"[1-9]\d{0,3}[uU]?")
FLOATING = re.compile(r"(?:min1[06])?(?:float|half|double)(?:\d(?:x\d)?|\d\d_t\d?)?")
_STEPS = [
    (re.compile(pattern), shape)
    for pattern, shape in [
        (r"\(S\)", "o"),
        (r"(?<![^({,])[so]{2,}(?![^)},])|(?<![VM?])S?\(s\)", "s"),
        (r"\([VM]\)o*s|V\([sv,]+\)|(?<![SVM?])\(v\)|\{[sv,]+\}|^M\([sv,]+\)$", "v"),
    ]
]


def built_in(word: str) -> str:
    """Its shape, or nothing."""
    return ((found := _BUILT_IN.fullmatch(word)) and found.lastgroup) or ""


def scalar(type: str, initialiser: str) -> str:
    """The shape of a scalar constant that is folded."""
    return DIVISOR if FLOATING.fullmatch(type) or _NOT_ZERO.fullmatch(initialiser) else SCALAR


@functools.lru_cache(1024)
def folds(type: str, initialiser: str, named: frozenset[tuple[str, str]]) -> bool:
    """`named` has the shapes of the declared names in it."""
    words = _NOISE.sub("", initialiser).split()
    divisions = _DIVISION.findall(" ".join(words))
    if not all(_FLOAT.match(left) or (right, DIVISOR) in named for left, right in divisions):
        return False
    shapes = {word: built_in(word) or UNKNOWN for word in {*words}}
    shapes |= {sign: sign for sign in "(){},"} | dict(named)
    text, before = "".join([shapes[word] for word in words]).replace(DIVISOR, SCALAR), ""
    if "int" in type:
        text = text.replace(ENUM, SCALAR)  # its conversion to a float is not folded
    while text != before:
        before = text
        for pattern, shape in _STEPS:
            text = pattern.sub(shape, text)
    return text in ("s", "v")
