"""Supplies the `EvaluateAttribute*` intrinsics to a DXC that lacks them for SPIR-V.

What comes out has a value where SPIR-V wants a pointer, so DXC's validator is turned off, and
`backend_spirv` mends it.
"""

import re
from collections.abc import Callable, Sequence

from shaderbuild_frontend_hlsl.dxc import Dxc, Output

_LACKING = re.compile(r"error: EvaluateAttribute\w+ intrinsic function unimplemented")
_SIZES = ("2", "3", "4")
_TYPES = ("", *_SIZES, *(f"{rows}x{columns}" for rows in _SIZES for columns in _SIZES))
_DECLARE = '[[vk::ext_instruction({}, "GLSL.std.450")]] {} __shaderbuild_{}({} value{});'
_FORMS = ((76, "centroid", ""), (77, "sample", ", uint index"), (78, "offset", ", float2 offset"))

# Overloads, as HLSL 2018 has no templates. An offset is 4 signed bits, in sixteenths of a pixel.
_HEADER = "\n".join(
    [
        *(
            _DECLARE.format(number, f"float{size}", name, f"float{size}", rest)
            for number, name, rest in _FORMS
            for size in _TYPES
        ),
        "#define EvaluateAttributeCentroid __shaderbuild_centroid",
        "#define EvaluateAttributeAtSample __shaderbuild_sample",
        "#define EvaluateAttributeSnapped(value, ...) "
        "__shaderbuild_offset(value, float2((int2)(__VA_ARGS__) << 28 >> 28) / 16)",
        "#line 1\n",
    ]
).encode()


def compile(
    compiler: Dxc, text: bytes, args: Sequence[str], *serve: Callable[[str], bytes | None]
) -> Output:
    """`Dxc.compile`, and again with the intrinsics if it fails for want of them."""
    output = compiler.compile(text, args, *serve)
    if output.ok or not _LACKING.search(output.messages):
        return output
    return compiler.compile(_HEADER + text, [*args, "-Vd"], *serve)
