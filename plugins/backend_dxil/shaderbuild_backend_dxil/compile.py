"""The DXIL compile stages."""

import posixpath
from collections.abc import Sequence

from shaderbuild.api import Diagnostic, Request, Result
from shaderbuild_backend_dxil import container, payloads
from shaderbuild_backend_dxil.sign import sign
from shaderbuild_frontend_hlsl import compile as hlsl
from shaderbuild_frontend_hlsl import messages
from shaderbuild_frontend_hlsl.dxc import Output

_MISFIT = "is not compatible with shader"
_PART_HEADER = 8


def sliced(request: Request) -> Result:
    """An eighth of DXC's time goes on tracking lines, which only the optimiser's warnings need."""
    args = request.params["args"]
    quick = hlsl.sliced(request, _finish, [*args, "-fdisable-loc-tracking"])
    warnings = quick.products.get("warnings")
    if quick.products and (not warnings or all(each.line for each in messages.unpack(warnings))):
        return quick
    return hlsl.sliced(request, _finish, args)  # which also serves a DXC without that flag


def reference(request: Request) -> Result:
    return hlsl.reference(request, _finish, request.params["args"])


def original(request: Request) -> Result:
    args, pdb = request.params["args"], ""
    if "path" in request.inputs:
        # The container records this name, and debuggers look for it under their search folders.
        pdb = posixpath.splitext(request.inputs["path"])[0] + ".pdb"
        args = [*args, "-Fd", pdb]
    result = hlsl.original(request, _finish, args)
    errors = [item.message for item in result.diagnostics if item.severity == "error"]
    if errors and all("root signature" in e.lower() for e in errors) and _MISFIT in errors[0]:
        # The code is valid but does not fit its root signature. `refuse` reports that.
        result = hlsl.original(request, _finish, [*args, "-Vd"])
        result.products["refusal"] = "\n".join(errors).encode()
    elif errors:
        result.diagnostics = payloads.explained(request, args, result.diagnostics)
    if "pdb" in result.products:
        result.publish["pdb"] = pdb or _named_by_hash(args, result.products["binary"])
    return result


def _named_by_hash(args: Sequence[str], binary: bytes) -> str:
    """Given a folder for -Fd, DXC names the PDB, and records that after two 16-bit fields."""
    name = container.parts(binary)["ILDN"][4:].partition(b"\0")[0].decode()
    return posixpath.normpath(args[args.index("-Fd") + 1] + name)


def refuse(request: Request) -> Result:
    message = request.inputs["refusal"].decode()
    fix = "mend the root signature: until then the container is unsigned, and D3D12 rejects it"
    return Result(diagnostics=[Diagnostic("root-signature", "error", message, help=fix)])


def _finish(output: Output, args: Sequence[str]) -> dict[str, bytes]:
    # A signature vouches that the validator ran.
    validated = "-Vd" not in args and "/Vd" not in args
    binary = sign(output.data) if validated else output.data
    products = {"binary": binary, "unstripped": _unstripped(binary, output)}
    if "-Fd" in args and output.pdb:
        products["pdb"] = output.pdb
    return products


def _unstripped(binary: bytes, output: Output) -> bytes:
    """The container with the parts that -Qstrip_reflect and -Qstrip_rootsignature took out."""
    parts = container.parts(binary)
    apart = container.parts(output.root_signature) if output.root_signature else {}
    if output.reflection:
        apart["STAT"] = output.reflection[_PART_HEADER:]
    return binary if apart.keys() <= parts.keys() else container.build(apart | parts)
