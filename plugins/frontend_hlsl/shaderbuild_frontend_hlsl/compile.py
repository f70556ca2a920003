"""Compiling a slice or an original, as far as it is the same for every target."""

import posixpath
import re
from collections.abc import Callable, Sequence

from shaderbuild.api import Diagnostic, Request, Result
from shaderbuild_frontend_hlsl import dxc, includes, messages, preprocess

Finish = Callable[[dxc.Output, Sequence[str]], dict[str, bytes]]
"""A backend's last touches: from DXC's output and flags to products, `binary` among them."""


def sliced(request: Request, finish: Finish, args: Sequence[str]) -> Result:
    """A slice that fails makes nothing, and the original is compiled for its errors."""
    name = "./" + posixpath.basename(request.inputs.get("source", "slice.hlsl"))
    output = includes.compiler(request).compile(request.inputs["slice"], [name, *args])
    if not output.ok:
        return Result()
    products = finish(output, args)
    products["slice_binary"] = products["binary"]
    if warnings := messages.parse(output.messages):
        products["warnings"] = messages.pack(warnings)
    return Result(products)


def original(request: Request, finish: Finish, args: Sequence[str]) -> Result:
    source = includes.Source(request)
    output = source.run(args)
    found = [_true_path(request, item) for item in messages.parse(output.messages)]
    if not output.ok and not any(item.severity == "error" for item in found):
        found.append(Diagnostic("compile-error", "error", output.messages.strip() or "DXC failed"))
    # For SPIR-V debug information, DXC reads the files from disk again.
    rereads = "-spirv" in args and any(re.match(r"[-/](Zi|fspv-debug)", arg) for arg in args)
    volatile = (
        preprocess.reads_clock(request, source)
        or any(item.code == "compiler-crash" for item in found)
        or (rereads and not request.files.unchanged())
    )
    return Result(finish(output, args) if output.ok else {}, found, volatile=volatile)


def reference(request: Request, finish: Finish, args: Sequence[str]) -> Result:
    """For --verify: the original's binary, compiled afresh each time."""
    result = original(request, finish, args)
    errors = [item for item in result.diagnostics if item.severity == "error"]
    products = {"reference": result.products["binary"]} if result.products else {}
    return Result(products, errors, volatile=True)


def _true_path(request: Request, item: Diagnostic) -> Diagnostic:
    return (
        messages.at(item, messages.real_path(request, item.file), item.line, item.column)
        if item.file
        else item
    )
