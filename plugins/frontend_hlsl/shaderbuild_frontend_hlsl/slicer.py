"""The slice stage: preprocess, keep what the entry point reaches, and check the rest.

It makes nothing when it is unsure or finds an error. The original is then compiled, and its result
or its errors stand.
"""

import re

from shaderbuild import disk
from shaderbuild.api import Request, Result
from shaderbuild_frontend_hlsl.slicing import dropped, slots, unaffected
from shaderbuild_frontend_hlsl.slicing.preprocess import preprocess
from shaderbuild_frontend_hlsl.slicing.unit import Reach, Unit
from shaderbuild_frontend_hlsl.tokens import Unsliceable

# With these, SPIR-V's optimiser meets an extension it does not know, and removes no dead code.
_STOPS_CLEAN_UP = re.compile(r"[Ss][Vv]_(?i:shadingrate)|ext_extension|early_and_late_tests")


def run(request: Request) -> Result:
    text = preprocess(request, request.params["args"], request.params["root_signature"])
    if text is None:
        return Result()
    form = "bare\n" if text.bare else "whole\n"
    flags = disk.digest(" ".join(request.params["check"]).encode())
    try:
        products = text.runs and unaffected.products(request, text.runs, flags)
        products = products or _sliced(request, Unit(text.text, flags), form, text.macro)
    except Unsliceable:
        return Result()
    if text.runs:
        unaffected.remember(request, text.runs, products)
    if text.warnings:
        products["preprocessor_warnings"] = (form + text.warnings).encode()
    return Result(products)


def _sliced(request: Request, unit: Unit, form: str, macro: str) -> dict[str, bytes]:
    spirv = "-spirv" in request.params["args"]
    reach = keep(unit, request.params["entry"], spirv)
    if spirv and _STOPS_CLEAN_UP.search(" ".join(reach.names)):
        raise Unsliceable
    if not dropped.compiles(request, unit, reach.whole):
        raise Unsliceable
    pieces = reach.pieces()
    return {
        "slice": ("".join([piece.text for piece in pieces]) + macro).encode(),
        "origins": (form + "".join([piece.origin() for piece in pieces])).encode(),
    }


def keep(unit: Unit, entry: str | None, spirv: bool) -> Reach:
    """Without an entry point, the unit is a library."""
    declarations, reach, idle = unit.declarations, Reach(unit), unit.idle_roots()
    if entry:
        reach.add({*unit.roots} - idle, [entry.rpartition("::")[2]])
    else:
        reach.add([*unit.roots, *(n for n, each in enumerate(declarations) if each.exported)])
    reach.add(slots.rivals(unit, reach, spirv))
    reach.add_idle(idle)
    return reach
