"""The DXIL compile stages."""

import posixpath
from collections.abc import Sequence

from shaderbuild.api import Request, Result
from shaderbuild_backend_dxil.sign import sign
from shaderbuild_frontend_hlsl import compile as hlsl
from shaderbuild_frontend_hlsl.dxc import Output


def sliced(request: Request) -> Result:
    return hlsl.sliced(request, _finish, request.params["args"])


def reference(request: Request) -> Result:
    return hlsl.reference(request, _finish, request.params["args"])


def original(request: Request) -> Result:
    args = request.params["args"]
    if "path" not in request.inputs:
        return hlsl.original(request, _finish, args)
    # The container records this name, and debuggers look for it under their search folders.
    pdb = posixpath.splitext(request.inputs["path"])[0] + ".pdb"
    result = hlsl.original(request, _finish, [*args, "-Fd", pdb])
    if "pdb" in result.products:
        result.publish["pdb"] = pdb
    return result


def _finish(output: Output, args: Sequence[str]) -> dict[str, bytes]:
    # A signature vouches that the validator ran.
    validated = "-Vd" not in args and "/Vd" not in args
    products = {"binary": sign(output.data) if validated else output.data}
    if output.reflection:
        products["dxc_reflection"] = output.reflection
    if "-Fd" in args and output.pdb:
        products["pdb"] = output.pdb
    return products
