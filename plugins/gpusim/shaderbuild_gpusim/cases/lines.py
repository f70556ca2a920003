"""Finds the HLSL lines of a binary that has none, by compiling a twin with debug info."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from shaderbuild.api import Diagnostic, Request
from shaderbuild_frontend_hlsl import compile as hlsl
from shaderbuild_frontend_hlsl import includes, messages, positions, slicer
from shaderbuild_gpusim.api import Finding, Shader
from shaderbuild_gpusim.calls import Site
from shaderbuild_gpusim.shader import located, nearest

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
    made = (
        slicer.run(replace(request, params=compilation["slice"])).products
        if "slice" in compilation
        else {}
    )
    if made:
        args, sliced = [*compilation["sliced"]["args"], *debug], replace(request, inputs=made)
        products = hlsl.sliced(sliced, lambda output, _: {"binary": output.data}, args).products
        if sites := _matching(shader, products.get("binary", b"")):
            # In SPIR-V, DXC puts a raw buffer's `Store<T>` at the buffer's declaration.
            lines = enumerate(made["slice"].split(b"\n"), 1)
            declarations = {number for number, line in lines if _RAW_BUFFER.fullmatch(line)}
            sites = [Site(s.opcode) if s.line in declarations else s for s in sites]
            return located(findings, _placed(sites, lambda site: _in_slice(request, made, site)))
    if "original" in compilation:
        twin = includes.Source(request).run([*compilation["original"]["args"], *debug])
        if sites := _matching(shader, twin.data if twin.ok else b""):
            return located(findings, _placed(sites, lambda site: _in_file(request, site)))
    return list(findings)


def _matching(shader: Shader, twin: bytes) -> list[Site]:
    sites = shader.twin(twin).sites if twin else []
    same = [site.opcode for site in sites] == [site.opcode for site in shader.sites]
    return sites if same else []


def _placed(sites: Sequence[Site], place: Callable[[Site], Site]) -> Callable[[int], Site]:
    return lambda ordinal: place(site) if (site := nearest(sites, ordinal)).line else site


def _in_file(request: Request, site: Site) -> Site:
    return site._replace(file=messages.real_path(request, site.file))


def _in_slice(request: Request, made: Mapping[str, bytes], site: Site) -> Site:
    marker = Diagnostic("", "note", "", site.file, site.line, site.column)
    inputs = {**made, "warnings": messages.pack([marker])}
    (found,) = positions.in_slice(replace(request, inputs=inputs)).diagnostics
    return Site(site.opcode, found.file or "", found.line or 0, found.column or 0)
