"""Preprocesses a variant with DXC, and says whether its output can stand for the source."""

import functools
import re
from typing import NamedTuple

from shaderbuild.api import Request
from shaderbuild_frontend_hlsl import bare, includes

_END = "__shaderbuild_end"
_MAJORS = "row_major column_major"
_LINE_MATTERS = re.compile(rb"__LINE__|#[ \t]*(?:line\b|\d)")
_CLOCK = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__")


class Preprocessed(NamedTuple):
    text: str
    warnings: str
    bare: bool  # line numbers count the lines of files' bare forms
    macro: str  # the root signature macro, defined again


def preprocess(request: Request, args: list[str], macro: str) -> Preprocessed | None:
    """None if only compiling the original can give the right binary or the right errors."""
    # -rootsig-define reads a macro as it stands at the end, which preprocessed text has lost.
    trailer = f"\n\n{_END} {_MAJORS} {_END}\n"
    trailer += f"#ifdef {macro}\n{_END} {macro}\n#endif\n" * bool(macro)
    for view in (bare.VIEW, includes.TEXT):
        source = includes.Source(request, view)
        output = source.run([*args, "-P", "-Fi", "-"], trailer.encode())
        if not mention(_LINE_MATTERS, request, source):
            break
    if not output.ok or reads_clock(request, source):
        return None
    parts = output.data.decode(errors="replace").split(_END)
    # `#pragma pack_matrix(row_major)` is not expanded here, but it is when compiling.
    if len(parts) not in (3, 4) or parts[1].strip() != _MAJORS:
        return None
    value = " ".join(re.sub(r"(?m)^#line .*", "", "".join(parts[3:])).split("\n")).strip()
    if len(parts) == 4 and not value.startswith('"'):
        return None
    define = f"#define {macro} {value}\n" if value else ""
    return Preprocessed(parts[0], output.messages, view == bare.VIEW, define)


def reads_clock(request: Request, source: includes.Source) -> bool:
    return mention(_CLOCK, request, source)


def mention(pattern: re.Pattern[bytes], request: Request, source: includes.Source) -> bool:
    words = " ".join([*request.inputs["defines"].values(), *request.params["args"]]).encode()
    return bool(pattern.search(words)) or any(_has(pattern, text) for text in source.served)


@functools.lru_cache(256)
def _has(pattern: re.Pattern[bytes], text: bytes) -> bool:
    return bool(pattern.search(text))
