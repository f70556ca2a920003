"""Checks that the code which a slice leaves out would compile."""

from collections.abc import Callable

from shaderbuild.api import Request
from shaderbuild_frontend_hlsl import includes
from shaderbuild_frontend_hlsl.slicing.declarations import Kind
from shaderbuild_frontend_hlsl.slicing.unit import Reach, Unit

_CHECK_ENTRY = "__shaderbuild_check"
_FRONT_END_ONLY = ("-fcgl", "-Vd")  # code that nothing reaches gets no further


def compiles(request: Request, unit: Unit, kept: Callable[[int], bool]) -> bool:
    """Compile the dropped declarations that no shader has yet shown to be sound."""
    dropped = {
        number: fingerprint
        for number, fingerprint in unit.fingerprints()
        if not kept(number) and unit.declarations[number].names
    }
    if unknown := request.facts.unknown(dropped.values()):
        numbers = {number for number, fingerprint in dropped.items() if fingerprint in unknown}
        # Under -WX, an emptied body could fail by itself.
        if not any(_compile(request, unit, numbers, bodies) for bodies in (numbers, None)):
            return False
        request.facts.learn(unknown)
    unit.passed(dropped.keys())
    return True


def _compile(request: Request, unit: Unit, numbers: set[int], bodies: set[int] | None) -> bool:
    check = Reach(unit, bodies)
    context = [n for n in unit.roots if unit.declarations[n].kind == Kind.CONTEXT]
    methods = [method.name for n in numbers for method in unit.declarations[n].methods]
    check.add([*numbers, *context], methods)
    text = "".join([piece.text for piece in check.pieces()])
    text += f'[shader("compute")] [numthreads(1, 1, 1)] void {_CHECK_ENTRY}() {{}}\n'
    args = [*request.params["check"], "-E", _CHECK_ENTRY, *_FRONT_END_ONLY]
    return includes.compiler(request).compile(text.encode(), args).ok
