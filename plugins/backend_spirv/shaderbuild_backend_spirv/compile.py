"""The SPIR-V compile stages."""

from collections.abc import Sequence

from shaderbuild.api import Request, Result
from shaderbuild_frontend_hlsl import compile as hlsl
from shaderbuild_frontend_hlsl.dxc import Output


def sliced(request: Request) -> Result:
    return hlsl.sliced(request, _finish, request.params["args"])


def original(request: Request) -> Result:
    return hlsl.original(request, _finish, request.params["args"])


def reference(request: Request) -> Result:
    return hlsl.reference(request, _finish, request.params["args"])


def _finish(output: Output, args: Sequence[str]) -> dict[str, bytes]:
    return {"binary": output.data}
