"""Finds loops that a lane leaves right after wave-dependent work.

In `while (true) { k = WaveReadLaneFirst(key); if (k == key) { use(k); break; } }` the block that
breaks is, to the optimiser, outside the loop. `use(k)` then runs after it, with all lanes together.
The binary is that of a shader which means to do so, so only the source can show the fault.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shaderbuild_frontend_hlsl.declarations import head_of
from shaderbuild_frontend_hlsl.tokens import Tokens

WAVE = (
    r"Wave(?:IsFirstLane|Match|(?:Active|ReadLane|Prefix|MultiPrefix)\w+)|Quad(?:Read\w+|Any|All)"
)
_IS_WAVE = re.compile(WAVE).fullmatch
_IS_ASSIGNMENT = re.compile(r"([-+*/%&|^]|<<|>>)?=").fullmatch


class Function(NamedTuple):
    name: str
    start: int
    parameters: int  # the index of their `(`
    body: range


class Exit(NamedTuple):
    """A `break`, a `return`, or `done = true` where the loop's condition reads `done`."""

    function: Function
    statement: range
    through_calls: bool  # its function calls one with wave operations


class _Loop:
    def __init__(self, start: int) -> None:
        self.start = self.end = start
        self.condition: list[str] = []


class _Leaving(NamedTuple):
    statement: range
    since: int | None  # where the branch that it ends starts; None at the top of a loop's body
    loops: tuple[_Loop, ...]  # those that it may leave, outermost first


def hazards(tokens: Tokens, entry: str | None) -> Iterator[Exit]:
    """In the functions that the entry point reaches, or in all."""
    items, functions = tokens.items, list(_functions(tokens))
    uses: dict[str, set[str]] = {}
    for function in functions:
        uses.setdefault(function.name, set()).update(items[function.start : function.body.stop])
    waves = set(filter(_IS_WAVE, set(items)))
    while more := {name for name in uses.keys() - waves if not waves.isdisjoint(uses[name])}:
        waves |= more
    reached = {entry.rpartition("::")[2], "operator"} if entry else set(uses)
    while more := {used for name in reached & uses.keys() for used in uses[name]} - reached:
        reached |= more | {used.strip('"') for used in more}
    for function in functions:
        if function.name in waves and function.name in reached:
            walk = _Walk(tokens)
            walk.statement(function.body.start, None, (), None)
            for leaving in walk.found:
                if _follows_wave_work(items, leaving, waves):
                    called = (uses[function.name] & waves & uses.keys()) - {function.name}
                    yield Exit(function, leaving.statement, bool(called))


def _functions(tokens: Tokens) -> Iterator[Function]:
    items, index, start = tokens.items, 0, 0
    while index < len(items):
        if items[index] == "{":
            head = head_of(tokens, start)
            if items[head.stop] == "(" and head.words:
                body = range(index, tokens.close(index))
                yield Function(head.words[-1], start, head.stop, body)
                index = body.stop - 1
        index += 1
        if items[index - 1] in ("{", "}", ";"):
            start = index


class _Walk:
    """Goes through a function's statements."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens, self._items = tokens, tokens.items
        self.found: list[_Leaving] = []

    def statement(
        self, index: int, since: int | None, loops: tuple[_Loop, ...], breaks: _Loop | None
    ) -> int:
        """Gives the index after it."""
        items, close = self._items, self._tokens.close
        while items[index] == "[":
            index = close(index)
        word = items[index]
        if word == "{":
            index += 1
            while items[index] != "}":
                if items[index] in ("case", "default"):
                    index = since = items.index(":", index) + 1
                else:
                    index = self.statement(index, since, loops, breaks)
            return index + 1
        if word == "if":
            while items[index] == "if":
                index = self.statement(start := close(index + 1), start, loops, breaks)
                if items[index] != "else":
                    return index
                index += 1
            return self.statement(index, index, loops, breaks)
        if word == "switch":
            return self.statement(start := close(index + 1), start, loops, None)
        if word in ("for", "while", "do"):
            loop = _Loop(index)
            body = index + 1 if word == "do" else close(index + 1)
            after = self.statement(body, None, (*loops, loop), loop)
            loop.end = close(after + 1) + 1 if word == "do" else after
            loop.condition = items[index:body] + items[after : loop.end]
            return loop.end
        statement = range(index, items.index(";", index) + 1)
        flag = items[index + 1 : statement.stop] in (["=", "true", ";"], ["=", "false", ";"])
        left = (breaks,) if word == "break" and breaks else loops * (word == "return" or flag)
        if left:
            self.found.append(_Leaving(statement, since, left))
        return statement.stop


def _follows_wave_work(items: list[str], leaving: _Leaving, waves: set[str]) -> bool:
    first, since = items[leaving.statement.start], leaving.since
    loops = [each for each in leaving.loops if first in ("break", "return", *each.condition)]
    loop = next((x for x in loops if not waves.isdisjoint(items[x.start : x.end])), None)
    if loop is None:
        return False
    if since is None:
        # `if (k != key) continue; use(k); break;`
        before = range(leaving.loops[-1].start, leaving.statement.start)
        since = max((at for at in before if items[at] == "continue"), default=None)
    if since is None:
        return False
    dependent = _dependent(items[loop.start : loop.end], waves)
    return not dependent.isdisjoint(items[since : leaving.statement.stop])


def _dependent(items: list[str], waves: set[str]) -> set[str]:
    """Wave operations, and the variables that a loop sets from them."""
    flows, start = [], 0
    for index, item in enumerate(items):
        if item in (";", "{", "}"):
            part, start = items[start:index], index + 1
            for at in (at for at, each in enumerate(part) if _IS_ASSIGNMENT(each)):
                flows.append(({_assigned(part[:at])}, set(part[at:])))
            for at in (at for at, each in enumerate(part) if each in waves and not _IS_WAVE(each)):
                flows.append((set(filter(str.isidentifier, part[at:])), {part[at]}))  # may be `out`
    found = set(waves)
    while more := {name for names, source in flows if source & found for name in names} - found:
        found |= more
    return found


def _assigned(before: list[str]) -> str:
    """The variable in `a.b[i].c`."""
    depth = 0
    for item in reversed(before):
        depth += (item == "]") - (item == "[")
        if not depth and item.isidentifier():
            return item
    return ""
