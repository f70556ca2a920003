"""Compiling a slice or an original, as far as it is the same for every target."""

import posixpath
from collections.abc import Callable, Sequence

import msgspec

from shaderbuild.api import Diagnostic, Request, Result
from shaderbuild_frontend_hlsl import dxc, flags, guards, includes, messages, missing, positions
from shaderbuild_frontend_hlsl.slicing import preprocess
from shaderbuild_frontend_hlsl.tokens import file_named, reads_macros

_MOST_ERRORS = 20  # of one compile, as in clang

Finish = Callable[[dxc.Output, Sequence[str]], dict[str, bytes]]
"""A backend's last touches: from DXC's output and flags to products, `binary` among them."""


def sliced(request: Request, finish: Finish, args: Sequence[str]) -> Result:
    """A slice that fails makes nothing, and the original is compiled for its errors."""
    name = "./" + posixpath.basename(request.inputs.get("source", "slice.hlsl"))
    text, repair = request.inputs["slice"], None
    if request.params["guard"] and guards.MENTIONED.search(text):
        repair = guards.repair(text.decode(), args)
    output = missing.compile(
        includes.compiler(request), repair.text.encode() if repair else text, [name, *args]
    )
    if not output.ok:
        return Result()
    products = finish(output, args)
    products["slice_binary"] = products["binary"]
    warnings = messages.parse(output.messages)
    if repair:
        warnings = [*map(repair.before, warnings), *repair.notes]
    if warnings:
        products["warnings"] = messages.pack(warnings)
    return Result(products)


def original(request: Request, finish: Finish, args: Sequence[str]) -> Result:
    source = includes.Source(request)
    output = source.run(args)
    found = [_true_path(request, item) for item in messages.parse(output.messages)]
    if not output.ok and not any(item.severity == "error" for item in found):
        found.append(Diagnostic("compile-error", "error", output.messages.strip() or "DXC failed"))
    found = _first_errors(found)
    waves = request.params["guard"] and source.mentions(guards.MENTIONED)
    if output.ok and waves:
        output = _guarded(request, args, found) or output
    # For SPIR-V debug information, DXC reads the files from disk again.
    rereads = "-spirv" in args and any(map(flags.DEBUG.match, args))
    volatile = (
        source.mentions(preprocess.CLOCK)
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


def _guarded(request: Request, args: Sequence[str], found: list[Diagnostic]) -> dxc.Output | None:
    """The binary with its wave loops repaired, if any need it. Notes are added to `found`."""
    text = includes.Source(request).run([*args, "-P", "-Fi", "-"]).data.decode(errors="replace")
    if not (repair := guards.repair(text, args)):
        return None
    notes = [
        positions.place(request, note, file_named(note.file or ""), line, is_bare=False)[0]
        for note, line in zip(repair.notes, repair.lines, strict=True)
    ]
    # Only preprocessed text can be repaired, and it has lost what flags and pragmas read of macros.
    sorted_args, output = flags.sort(*args), None
    again = preprocess.preprocess(request, list(args), sorted_args.root_signature)
    if again and not reads_macros(text) and not any("binding-table" in arg for arg in args):
        late = [f"./{posixpath.basename(request.inputs['source'])}", *sorted_args.compile]
        late += ["-rootsig-define", sorted_args.root_signature] if again.macro else []
        output = missing.compile(
            includes.compiler(request), f"{repair.text}\n{again.macro}".encode(), late
        )
    repaired = output and output.ok
    found += notes if repaired else map(guards.refused, notes)
    return output if repaired else None


def _first_errors(found: list[Diagnostic]) -> list[Diagnostic]:
    """One missing brace in a header causes hundreds, which would push it off the screen."""
    errors = [at for at, item in enumerate(found) if item.code == "compile-error"]
    if len(errors) <= _MOST_ERRORS:
        return found
    *first, last = found[: errors[_MOST_ERRORS - 1] + 1]
    crashes = [item for item in found if item.code == "compiler-crash"]
    more = "more errors follow, and are not shown: mend the first"
    return [*first, msgspec.structs.replace(last, help=more), *crashes]


def _true_path(request: Request, item: Diagnostic) -> Diagnostic:
    if not item.file:
        return item
    return messages.at(item, messages.real_path(request, item.file), item.line, item.column)
