"""Repairs waterfall loops in preprocessed text, by making their exits conditional."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from shaderbuild.api import Diagnostic
from shaderbuild_frontend_hlsl import messages, waterfall
from shaderbuild_frontend_hlsl.tokens import Tokens, Unfinished
from shaderbuild_frontend_hlsl.waterfall import Exit

MENTIONED = re.compile(waterfall.WAVE.encode())

# DXC cannot know that this is false, so the work before it stays in the loop. Unlike a vote for
# `true`, it is also false where only helper lanes are left, which do not vote.
_GUARD = "if (WaveActiveAnyTrue(false)) {} else "
_RESULT = "__shaderbuild_result"
_QUALIFIERS = ("static", "inline", "export", "precise", "const")
_DXIL_PROTECTS_BREAKS = ("ps", "cs", "lib")
_REWRITE = f"keep a returned value in a variable, and write `{_GUARD}` before the exit"


class Repair(NamedTuple):
    text: str
    notes: list[Diagnostic]  # at the lines that the text's markers give
    lines: list[str]  # the text of each note's line
    insertions: dict[int, list[tuple[int, str]]]  # by row, in order of column

    def before(self, item: Diagnostic) -> Diagnostic:
        """A diagnostic of the repaired text, at its place in unmarked text as it was."""
        column = (item.column or 1) - 1
        for at, added in self.insertions.get((item.line or 0) - 1, ()):
            column = column if column < at else max(at, column - len(added))
        return messages.at(item, item.file, item.line, item.column and column + 1)


def repair(text: str, args: Sequence[str]) -> Repair | None:
    """None if the text needs none under these flags."""
    if "-spirv" in args and {"-Od", "-O0", "-fspv-enable-maximal-reconvergence"} & set(args):
        return None
    stage = args[args.index("-T") + 1].partition("_")[0]
    protected = "-spirv" not in args and stage in _DXIL_PROTECTS_BREAKS
    tokens = Tokens(re.sub(r"(?m)^ *#(?!line).*", "", text))
    try:
        exits = list(
            waterfall.hazards(tokens, args[args.index("-E") + 1] if "-E" in args else None)
        )
    except (Unfinished, IndexError, ValueError):
        return None  # it does not compile
    rows, done = text.split("\n"), Repair("", [], [], {})
    for each in exits:
        # Even there, DXC misses a `return`, a flag, and wave operations inside a call.
        if protected and tokens.items[each.statement.start] == "break" and not each.through_calls:
            continue
        guard = _guard(tokens, each)
        if guard:
            *_, row, column = tokens.place(each.statement.start)
            done.insertions.setdefault(row, []).append((column, "{ " + guard))
            *_, row, column = tokens.place(each.statement.stop - 1)
            done.insertions.setdefault(row, []).append((column + 1, " }"))
        file, line, row, column = tokens.place(each.statement.start)
        done.notes.append(messages.at(_note(guard is not None), file or "-", line, column + 1))
        done.lines.append(rows[row])
    for row, insertions in done.insertions.items():
        for column, added in reversed(insertions):
            rows[row] = rows[row][:column] + added + rows[row][column:]
    return done._replace(text="\n".join(rows)) if done.notes else None


def refused(note: Diagnostic) -> Diagnostic:
    return messages.at(_note(False), note.file, note.line, note.column)


def _note(repaired: bool) -> Diagnostic:
    fault = "DXC would move the wave-dependent work before this exit out of its loop"
    if repaired:
        return Diagnostic("wave-loop", "note", f"{fault}, so the exit was guarded")
    return Diagnostic(
        "wave-loop", "error", f"{fault}, and it cannot be guarded here", help=_REWRITE
    )


def _guard(tokens: Tokens, found: Exit) -> str | None:
    """What to put before an exit, or None if no repair is known to be safe."""
    items, first, last = tokens.items, found.statement.start, found.statement.stop - 1
    if items[first] != "return" or last == first + 1:
        return _GUARD
    kind = _return_type(tokens, found.function)
    if not kind or kind == "void":
        return None
    # The value must be worked out before the guard. The old `return` stays, and is never reached.
    value = " ".join(items[first + 1 : last])
    return f"if (true) {{ {kind} {_RESULT} = {value}; {_GUARD}return {_RESULT}; }} else "


def _return_type(tokens: Tokens, function: waterfall.Function) -> str:
    items, start, end = tokens.items, function.start, function.parameters - 1
    if function.name == "operator" or items[end] != function.name:
        return ""
    if items[tokens.close(function.parameters)] == "[":
        return ""
    while items[end - 1] == "::":
        end -= 2
    depth = 0
    while depth or items[start] in ("[", "template", "<", *_QUALIFIERS):
        depth += {"<": 1, ">": -1, ">>": -2}.get(items[start], 0)
        start = tokens.close(start) if items[start] == "[" else start + 1
    return " ".join(items[start:end])
