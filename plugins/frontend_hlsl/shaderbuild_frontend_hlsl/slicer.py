"""The slice stage: preprocess, keep what the entry point reaches, and check the rest.

It makes nothing when it is unsure or finds an error. The original is then compiled, and its result
or its errors stand.
"""

import re

from shaderbuild import disk
from shaderbuild.api import Request, Result
from shaderbuild_frontend_hlsl import includes
from shaderbuild_frontend_hlsl.declarations import Kind
from shaderbuild_frontend_hlsl.preprocess import preprocess
from shaderbuild_frontend_hlsl.tokens import Unsliceable
from shaderbuild_frontend_hlsl.unit import Reach, Unit

# In SPIR-V, each of these brings a descriptor that no declaration binds.
_HIDDEN_DESCRIPTORS = {
    "IncrementCounter",
    "DecrementCounter",
    "AppendStructuredBuffer",
    "ConsumeStructuredBuffer",
    "ResourceDescriptorHeap",
    "SamplerDescriptorHeap",
}
# With these, SPIR-V's optimiser meets an extension it does not know, and removes no dead code.
_STOPS_CLEAN_UP = re.compile(r"[Ss][Vv]_(?i:shadingrate)|ext_extension")
_CHECK_ENTRY = "__shaderbuild_check"


def run(request: Request) -> Result:
    params = request.params
    text = preprocess(request, params["args"], params["root_signature"])
    if text is None:
        return Result()
    try:
        unit = Unit(text.text, disk.digest(" ".join(params["check"]).encode()))
    except Unsliceable:
        return Result()
    spirv = "-spirv" in params["args"]
    reach = keep(unit, params["entry"], spirv)
    if spirv and _STOPS_CLEAN_UP.search(" ".join(reach.names)):
        return Result()
    if not _rest_compiles(request, unit, reach):
        return Result()
    pieces = reach.pieces()
    form = "bare\n" if text.bare else "whole\n"
    products = {
        "slice": ("".join([piece.text for piece in pieces]) + text.macro).encode(),
        "origins": (form + "".join([piece.origin() for piece in pieces])).encode(),
    }
    if text.warnings:
        products["preprocessor_warnings"] = (form + text.warnings).encode()
    return Result(products)


def keep(unit: Unit, entry: str | None, spirv: bool) -> Reach:
    """Without an entry point, the unit is a library."""
    declarations, reach = unit.declarations, Reach(unit)
    if entry:
        reach.add(unit.roots, [entry.rpartition("::")[2]])
    else:
        reach.add([*unit.roots, *(n for n, each in enumerate(declarations) if each.exported)])
    kept = [declarations[number] for number in reach.numbers]
    if spirv:
        implicit = bool(_HIDDEN_DESCRIPTORS & reach.names) or any(d.implicit_spirv for d in kept)
    else:
        implicit = any(each.implicit_dxil for each in kept)
    # A resource inside a buffer is bound by itself, wherever there is room.
    if implicit or any(each.kind == Kind.RESOURCE and unit.holders & each.uses for each in kept):
        # An unused resource still takes its slot from those that the compiler places.
        reach.add(n for n, each in enumerate(declarations) if each.kind == Kind.RESOURCE)
    return reach


def _rest_compiles(request: Request, unit: Unit, kept: Reach) -> bool:
    """Compile the dropped declarations that no shader has yet shown to be sound."""
    dropped = {
        number: fingerprint
        for link in unit.links
        for number, fingerprint in link.unchecked.items()
        if not kept.whole(number) and unit.declarations[number].names
    }
    if not dropped:
        return True
    unknown = request.facts.unknown(dropped.values())
    if unknown:
        numbers = [number for number, fingerprint in dropped.items() if fingerprint in unknown]
        check = Reach(unit)
        context = [n for n in unit.roots if unit.declarations[n].kind == Kind.CONTEXT]
        methods = [method.name for n in numbers for method in unit.declarations[n].methods]
        check.add(numbers + context, methods)
        text = "".join([piece.text for piece in check.pieces()])
        text += f'[shader("compute")] [numthreads(1, 1, 1)] void {_CHECK_ENTRY}() {{}}\n'
        args = [*request.params["check"], "-E", _CHECK_ENTRY]
        if not includes.compiler(request).compile(text.encode(), args).ok:
            return False
        # What those depend on has just been compiled too.
        dropped = {
            number: fingerprint
            for link in unit.links
            for number, fingerprint in link.unchecked.items()
            if number in dropped or check.whole(number)
        }
        request.facts.learn(dropped.values())
    for link in unit.links:
        for number in link.unchecked.keys() & dropped.keys():
            del link.unchecked[number]
    return True
