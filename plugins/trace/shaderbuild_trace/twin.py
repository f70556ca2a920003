"""Compiles a shader again without optimisation, so that its variables keep their names."""

import re
from functools import partial

from msgspec.structs import replace

from shaderbuild.api import Request
from shaderbuild_frontend_hlsl import compile as hlsl
from shaderbuild_frontend_hlsl import includes, messages
from shaderbuild_gpusim.api import Shader
from shaderbuild_gpusim.ir import Unsupported
from shaderbuild_trace import dxil, spirv
from shaderbuild_trace.source import Doubts
from shaderbuild_trace.subject import Subject, Untraceable

# SPIR-V's -Od still legalises, which inlines everything and drops most variables.
_FLAGS = {"dxil": ["-Od", "-Zi", "-Qembed_debug"], "spirv": ["-fcgl", "-Zi", "-Vd"]}
_CLASHING = re.compile(r"[-/](O[0-3d]|Oconfig=.*|Z[is]|Qstrip_\w+|fspv-debug=.*)")


def unoptimised(subject: Subject, shipped: Shader) -> Shader:
    request, compilation = subject.compilation(shipped)
    target, source = shipped.reflection.target, request.inputs["source"]
    if "original" not in compilation:
        raise Untraceable(f"{source} is not HLSL, so it has no names to trace")
    request = replace(request, params=compilation["original"])
    args = [arg for arg in request.params["args"] if not _CLASHING.fullmatch(arg)]
    made = hlsl.original(request, lambda output, _: {"binary": output.data}, args + _FLAGS[target])
    if not made.products:
        why = next(each.message for each in made.diagnostics if each.severity == "error")
        raise Untraceable(f"DXC cannot compile {source} to {target} without optimisation: {why}")
    twin = shipped.twin(made.products["binary"])
    if target == "dxil":
        # Registers that the compiler assigns depend on which resources are used.
        bound = {each.name for each in shipped.reflection.resources} | subject.case.bind.keys()
        own = Shader(twin.binary, dxc_path=request.tools[0]).reflection
        twin.reflection = replace(own, resources=tuple(r for r in own.resources if r.name in bound))
    elif shipped.reflection.stage != "compute":
        # The optimiser drops the inputs that nothing uses.
        entry_points = Shader(twin.binary).reflection.entry_points
        twin.reflection = replace(shipped.reflection, entry_points=entry_points)
    twin.decoder = partial(
        (dxil if target == "dxil" else spirv).Decoder, _doubts(subject, request, args)
    )
    try:
        twin.program(subject.case.constants)
    except Unsupported as error:
        raise Untraceable(
            f"the simulator does not implement {error}, which {source} has in {target} "
            "without optimisation"
        ) from None
    return twin


def _doubts(subject: Subject, request: Request, args: list[str]) -> Doubts:
    source = includes.Source(request)
    source.run([*args, "-P"])
    return Doubts(
        [*source.served, *map(str.encode, args)],
        args,
        lambda file: subject.source(messages.real_path(request, file)),
    )
