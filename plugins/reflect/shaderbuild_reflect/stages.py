"""The stage functions. They run in workers."""

import contextlib
from collections.abc import Iterable

import msgspec

from shaderbuild import disk
from shaderbuild.api import Diagnostic, Request, Result
from shaderbuild.errors import BinaryError
from shaderbuild_backend_spirv.module import MAGIC, parse
from shaderbuild_frontend_hlsl import dxc, includes
from shaderbuild_reflect import declarations, pipeline
from shaderbuild_reflect.checks import Finding, bindings, coverage, layouts
from shaderbuild_reflect.model import Reflection
from shaderbuild_reflect.read import reflect

_decode = msgspec.json.Decoder(Reflection).decode


def reflect_artifact(request: Request) -> Result:
    try:
        compiler = includes.compiler(request) if request.tools else None
        found = reflect(_most_telling(request.inputs), compiler)
    except BinaryError as error:
        failure = Diagnostic("reflection-error", "error", f"cannot reflect the binary: {error}")
        return Result(diagnostics=[failure])
    findings = [*bindings.collisions(found), *coverage.uncovered_in_library(found)]
    if found.root_signature:
        findings += coverage.uncovered(found, found.root_signature)
    # What an engine's layouts depend on. Instruction counts change with every edit.
    interface = disk.digest(msgspec.msgpack.encode(msgspec.structs.replace(found, instructions={})))
    return Result(
        {"reflection": msgspec.json.encode(found), "interface": interface},
        _diagnostics(request, findings),
        {"reflection": "reflection/{digest}.json"},
    )


def reflect_file(request: Request) -> Result:
    found = reflect(request.inputs["binary"], dxc.load(request.tools[0]))
    try:
        _decode(data := msgspec.json.encode(found))
    except msgspec.ValidationError as error:
        raise BinaryError(f"it is damaged: {error}") from None
    return Result({"reflection": data})


def compare_layouts(request: Request) -> Result:
    spirv, dxil = (_decode(member["reflection"]) for member in request.members)
    findings = layouts.mismatches(dxil, spirv, request.params["dx_layout"])
    return Result(diagnostics=_diagnostics(request, findings))


def link(request: Request) -> Result:
    name = request.params["name"]
    shaders = [_decode(member["reflection"]) for member in request.members]
    findings = [
        finding._replace(message=f"in pipeline `{name}`, {finding.message}")
        for finding in pipeline.check(shaders)
    ]
    layout = pipeline.merge(shaders, name, [member["path"] for member in request.members])
    return Result({"layout": msgspec.json.encode(layout)}, _diagnostics(request, findings))


def host_header(request: Request) -> Result:
    from shaderbuild_reflect.header import write_header

    text = write_header(_decode(request.inputs["reflection"]), request.inputs["path"])
    return Result({"host_header": text.encode()})


def _most_telling(inputs: dict[str, bytes]) -> bytes:
    """The shipped module if a later stage changed it but left its names, else the compiler's."""
    shipped = inputs["binary"]
    compiled = inputs.get("unstripped", shipped)
    if shipped != compiled and shipped.startswith(MAGIC):
        with contextlib.suppress(BinaryError):
            if any(item.op == "OpName" for item in parse(shipped).instructions):
                return shipped
    return compiled


def _diagnostics(request: Request, findings: Iterable[Finding]) -> list[Diagnostic]:
    # The later stage of a pipeline is the one that expects something.
    sources = [member["source"] for member in reversed(request.members)]
    found = []
    for code, message, fix, subject, severity in dict.fromkeys(findings):
        place = declarations.find(request.files, sources, request.params["include_dirs"], subject)
        file, line, column = place or (sources[0], None, None)
        found.append(Diagnostic(code, severity, message, file, line, column, fix))
    return found
