"""Preprocesses a variant with DXC, and says whether its output can stand for the source."""

import re
from typing import NamedTuple

from shaderbuild.api import Request
from shaderbuild_frontend_hlsl import includes
from shaderbuild_frontend_hlsl.slicing import expansions, traps
from shaderbuild_frontend_hlsl.slicing.runs import Run

_END = "__shaderbuild_end"
_MAJORS = "row_major column_major"
CLOCK = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__")


class Preprocessed(NamedTuple):
    text: str
    warnings: str
    bare: bool  # line numbers count the lines of files' bare forms
    macro: str  # the root signature macro, defined again
    runs: list[Run] | None  # of a large text


def preprocess(request: Request, args: list[str], macro: str) -> Preprocessed | None:
    """None if only compiling the original can give the right binary or the right errors."""
    # -rootsig-define reads a macro as it stands at the end, which preprocessed text has lost.
    trailer = f"\n\n{_END} {_MAJORS} {_END}\n{expansions.COUNTER_TEST}"
    if macro:
        trailer += f"#ifdef {macro}\n{_END} {macro}\n#endif\n"
    args = [*args, "-P", "-Fi", "-"]
    found = expansions.expand(request, args, trailer.encode())
    sprung = traps.sprung(found.text, found.messages)
    if as_written := sprung or any(map(found.source.mentions, expansions.LINE_MATTERS)):
        found = expansions.whole(includes.Source(request), args, trailer.encode())
    if found.text is None or found.source.mentions(CLOCK):
        return None
    parts = found.text.split(_END)
    # `#pragma pack_matrix(row_major)` is not expanded here, but it is when compiling.
    if len(parts) not in (3, 4) or parts[1].strip() != _MAJORS:
        return None
    value = " ".join(re.sub(r"(?m)^#line .*", "", "".join(parts[3:])).split("\n")).strip()
    if len(parts) == 4 and not value.startswith('"'):
        return None
    define = f"#define {macro} {value}\n" if value else ""
    # Under -P, DXC ignores this flag.
    warnings = "" if {"-no-warnings", "/no-warnings"} & {*args} else found.messages
    return Preprocessed(parts[0], warnings, not as_written, define, found.runs)
