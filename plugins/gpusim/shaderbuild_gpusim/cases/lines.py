"""Finds the HLSL lines of a binary that has none, by compiling a twin with debug info."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from shaderbuild.api import Diagnostic, Request, Result
from shaderbuild_backend_spirv import interpolants
from shaderbuild_frontend_hlsl import compile as hlsl
from shaderbuild_frontend_hlsl import guards, messages, positions, slicer
from shaderbuild_gpusim.api import Finding, Shader
from shaderbuild_gpusim.sites import Site, located, nearest

_RAW_BUFFER = re.compile(rb"[^={}]*ByteAddressBuffer \w+\s*(\[\w*\])?\s*(:[^={}]*)?;")


def with_lines(
    request: Request, compilation: Mapping[str, Any], shader: Shader, findings: Sequence[Finding]
) -> list[Finding]:
    """`request.inputs` are the artifact's. Findings keep no line if the twin's code differs."""
    if all(finding.line or finding.ordinal is None for finding in findings):
        return [
            replace(each, file=messages.real_path(request, each.file)) if each.file else each
            for each in findings
        ]
    debug = ["-Zi", "-Qembed_debug"] if shader.reflection.target == "dxil" else ["-Zi"]

    def twin_sites(compile: Callable[..., Result], stage: Request) -> list[Site]:
        args = [*stage.params["args"], *debug]
        twin = compile(stage, lambda output, _: {"binary": output.data}, args).products
        return _matching(shader, twin.get("binary", b""))

    slicing = replace(request, params=compilation.get("slice"))
    if slicing.params and (made := slicer.run(slicing).products):
        sliced = replace(request, params=compilation["sliced"], inputs=made)
        if sites := twin_sites(hlsl.sliced, sliced):
            # In SPIR-V, DXC puts a raw buffer's `Store<T>` at the buffer's declaration.
            lines = enumerate(made["slice"].split(b"\n"), 1)
            declarations = {number for number, line in lines if _RAW_BUFFER.fullmatch(line)}
            sites = [Site(s.opcode) if s.line in declarations else s for s in sites]
            return located(findings, _placed(sites, partial(_in_slice, sliced)))
    original = replace(request, params=compilation.get("original"))
    if original.params and (sites := twin_sites(hlsl.original, original)):
        return located(findings, _placed(sites, partial(_in_file, request)))
    return list(findings)


def _matching(shader: Shader, twin: bytes) -> list[Site]:
    if twin and shader.reflection.target == "spirv":
        twin = interpolants.mend(twin)
    sites = shader.twin(twin).sites if twin else []
    same = [site.opcode for site in sites] == [site.opcode for site in shader.sites]
    return sites if same else []


def _placed(sites: Sequence[Site], place: Callable[[Site], Site]) -> Callable[[int], Site]:
    return lambda ordinal: place(site) if (site := nearest(sites, ordinal)).line else site


def _in_file(request: Request, site: Site) -> Site:
    return site._replace(file=messages.real_path(request, site.file))


def _in_slice(request: Request, site: Site) -> Site:
    marker = Diagnostic("", "note", "", site.file, site.line, site.column)
    text = request.inputs["slice"]
    guarded = request.params["guard"] and guards.MENTIONED.search(text)
    if guarded and (repair := guards.repair(text.decode(), request.params["args"])):
        marker = repair.before(marker)
    inputs = {**request.inputs, "warnings": messages.pack([marker])}
    (found,) = positions.in_slice(replace(request, inputs=inputs)).diagnostics
    return Site(site.opcode, found.file or "", found.line or 0, found.column or 0)
