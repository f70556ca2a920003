"""Stages that put stored warnings at their places in the files as they are now."""

import codecs
import difflib
import functools
import re

from shaderbuild.api import Diagnostic, Request, Result
from shaderbuild_frontend_hlsl import bare, messages
from shaderbuild_frontend_hlsl.tokens import TOKEN

# DXC keeps quiet about these inside a macro, and a slice no longer shows where macros were.
_NOT_IN_MACROS = re.compile(
    r"\[-W(parentheses-equality|empty-body|unused-value|constant-logical-operand|self-assign"
    r"|tautological-compare|(bitwise|logical)-op-parentheses)\]"
)
# This one goes by indentation, which a slice has lost.
_BY_LAYOUT = "loop has empty body"


def in_slice(request: Request) -> Result:
    lines = request.inputs["slice"].split(b"\n")
    form, *origins = request.inputs["origins"].decode().split("\n")
    found = []
    for item in messages.unpack(request.inputs["warnings"]):
        if _BY_LAYOUT in item.message:
            continue
        if not item.line or not "".join(origins[item.line - 1 :][:1]):
            found.append(messages.at(item, None, None, None))
            continue
        line = lines[item.line - 1]
        file, number, text, column = _written(line, (item.column or 1) - 1, origins[item.line - 1])
        placed, exact = _place(request, item, file, number, text, column, form == "bare")
        if exact or not _NOT_IN_MACROS.search(item.message):
            found.append(placed)
    return Result(diagnostics=list(dict.fromkeys(found)))


def in_files(request: Request) -> Result:
    """The preprocessor's own warnings."""
    form, _, text = request.inputs["preprocessor_warnings"].decode().partition("\n")
    found = []
    for item in messages.parse(text):
        if item.file and item.line:
            path = messages.real_path(request, item.file)
            data = request.files.read(path, bare.VIEW if form == "bare" else "") or b""
            line = "".join(bare.unix_text(data).split("\n")[item.line - 1 :][:1])
            column = (item.column or 1) - 1
            item, _ = _place(request, item, path, item.line, line, column, form == "bare")
        found.append(item)
    return Result(diagnostics=found)


def _written(line: bytes, offset: int, origin: str) -> tuple[str, int, str, int]:
    """The file and line that a place in a slice's line came from, its tokens, and the place."""
    text, column = line.decode(), len(line[:offset].decode(errors="ignore"))
    starts = [token.start() for token in TOKEN.finditer(text)]
    file, place, end = "", ("", 0, 0), len(text)
    for word in origin.split("\t"):
        if word[0] == '"':
            file = codecs.escape_decode(word[1:].encode())[0].decode(errors="replace")
            continue
        number, first = map(int, word.split())
        start = starts[min(max(first, 0), len(starts) - 1)]
        if start > column:
            end = start
            break
        place = (file, number, start)
    return place[0], place[1], text[place[2] : end], column - place[2]


def _place(
    request: Request,
    item: Diagnostic,
    file: str,
    number: int,
    seen: str,
    column: int,
    is_bare: bool,
) -> tuple[Diagnostic, bool]:
    """Also says whether the token at `column` of `seen` stands in the file, not in a macro."""
    path = messages.real_path(request, file)
    data = request.files.read(path) or b""
    masked, starts = bare.lines(data, is_bare)
    if not 0 < number <= len(starts):
        return messages.at(item, path, number, None), True
    start = starts[number - 1]
    end = masked.find("\n", start)
    offset, exact = _align(seen, column, masked[start : end if end >= 0 else None])
    return messages.at(item, path, *_line_and_column(data, start + offset)), exact


@functools.lru_cache(128)
def _line_and_column(data: bytes, offset: int) -> tuple[int, int]:
    before = bare.unix_text(data)[:offset]
    # DXC counts columns in bytes.
    return before.count("\n") + 1, len(before.rpartition("\n")[2].encode()) + 1


@functools.lru_cache(4096)
def _align(seen: str, column: int, written: str) -> tuple[int, bool]:
    """Where a column of preprocessed text lies in the line it came from."""
    ours, theirs = (list(re.finditer(r"\w+|\S", text))[:2000] for text in (seen, written))
    index = sum(token.start() <= column for token in ours) - 1
    matcher = difflib.SequenceMatcher(None, [t[0] for t in ours], [t[0] for t in theirs], False)
    for kind, first, last, other, _ in matcher.get_opcodes():
        if first <= index < last and theirs:
            exact = kind == "equal"
            at = other + index - first if exact else other - (kind == "delete")
            return theirs[min(max(at, 0), len(theirs) - 1)].start(), exact
    return 0, False
