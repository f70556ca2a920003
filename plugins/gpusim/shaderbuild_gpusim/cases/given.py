"""What the `simulate` stage's request holds. Its members go by source, then by target."""

import posixpath
import re
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from shaderbuild.api import Request
from shaderbuild_frontend_hlsl import includes
from shaderbuild_gpusim.api import Pipeline, Shader
from shaderbuild_gpusim.cases.schema import Case
from shaderbuild_reflect.model import Reflection


def case_of(request: Request) -> Case:
    return msgspec.msgpack.decode(request.params["case"], type=Case)


def read(request: Request, path: str) -> bytes | None:
    """A file that the case names."""
    if "\0" in path:
        return None
    return request.files.read(posixpath.join(posixpath.dirname(request.params["file"]), path))


def shaders_of(request: Request) -> list[Shader]:
    return [
        Shader(
            member["binary"],
            msgspec.json.decode(member["reflection"], type=Reflection)
            if "reflection" in member
            else None,
            request.tools[0],
        )
        for member in request.members
    ]


def pipelines(request: Request, case: Case, shaders: Sequence[Shader]) -> list[Pipeline]:
    """One for each target."""
    found, compiled = [], case.by_target(request.params["compilations"])
    for own, compilations in zip(case.by_target(shaders), compiled, strict=True):
        last = compilations[-2 if own[1:] and own[-1].reflection.stage == "pixel" else -1]
        args = last.get("original", {}).get("args", ())
        found.append(Pipeline(*own, inverts_y="-fvk-invert-y" in args and "-spirv" in args))
    return found


def in_source(request: Request, name: str) -> bool:
    """Whether the word is in the shader's files, even in code that is switched off."""
    word = re.compile(rb"\b%b\b" % re.escape(name.encode()))
    for member, compilation in zip(request.members, request.params["compilations"], strict=True):
        source = includes.Source(replace(request, inputs=member))
        if "original" in compilation:
            source.run([*compilation["original"]["args"], "-P"])
        if any(map(word.search, source.served)):
            return True
    return False
