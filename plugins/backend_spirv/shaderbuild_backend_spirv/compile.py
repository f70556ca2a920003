"""The SPIR-V compile stages."""

from collections.abc import Sequence

from shaderbuild.api import Diagnostic, Request, Result
from shaderbuild_backend_spirv import counters
from shaderbuild_backend_spirv.module import opcode, parse
from shaderbuild_frontend_hlsl import compile as hlsl
from shaderbuild_frontend_hlsl.dxc import Output


def sliced(request: Request) -> Result:
    return hlsl.sliced(request, _finish, request.params["args"])


def original(request: Request) -> Result:
    return hlsl.original(request, _finish, request.params["args"])


def reference(request: Request) -> Result:
    return hlsl.reference(request, _finish, request.params["args"])


def note_counters(request: Request) -> Result:
    message = (
        f"removed the counter of {request.inputs['removed_counters'].decode()}: nothing uses it"
    )
    return Result(diagnostics=[Diagnostic("unused-counter", "note", message)])


def strip(request: Request) -> Result:
    module = parse(request.inputs["binary"])
    # Strings stay, as printf formats are among them.
    module.instructions = [
        item
        for item in module.instructions
        if item.op == "OpString" or opcode(item.op).group != "Debug"
    ]
    return Result({"binary": module.to_bytes()})


def _finish(output: Output, args: Sequence[str]) -> dict[str, bytes]:
    binary, removed = counters.remove_unused(output.data)
    products = {"binary": binary, "unstripped": binary}
    if removed:
        products["removed_counters"] = ", ".join(f"`{name}`" for name in removed).encode()
    return products
