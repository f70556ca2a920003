"""Idle constants: those that DXC computes in every entry point, though the shader never reads them.

A slice needs their code, which changes how the rest is optimised, but not their values. It gets
them with their numbers blanked, so tuning one rebuilds only the shaders that read it.
"""

import re
from collections.abc import Collection

from shaderbuild_frontend_hlsl.slicing import constants

_MATHS = re.compile(
    r"""abs|a?(cos|sin|tan)h?|atan2|ceil|clamp|cross|degrees|distance|dot|exp2?|floor|fmod|frac|length
    |lerp|log(2|10)?|mad|max|min|mul|normalize|pow|radians|rcp|round|r?sqrt|saturate|sign
    |(smooth)?step|transpose|trunc|[(){}\[\],%]|\.[xyzwrgba]+""",
    re.VERBOSE,
)
# A floating-point literal, or an integer among a vector's components.
_NUMBER = re.compile(
    r"""(?<=[ ])(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][+-]?\d+)?(?=[fFhHlL]?[ .])
    |(?<=[(,][ ])\d+(?=[ ],)|(?<=,[ ])\d+(?=[ ]\))""",
    re.VERBOSE,
)


def only_computes(initialiser: str, values: Collection[str]) -> bool:
    """Whether it has no effect. `values` are declared names that are known to have none."""
    words = {*initialiser.split()}.difference(values)
    return all(constants.built_in(word) or _MATHS.fullmatch(word) for word in words)


def blanked(declaration: str) -> str:
    """An integer constant stays, as it may size an array."""
    head, sign, initialiser = declaration.partition("=")
    floating = any(map(constants.FLOATING.fullmatch, head.split()))
    return head + sign + _NUMBER.sub("1.0", initialiser) if floating else declaration
