"""Tells that an edit to headers leaves a shader's slice as it was, without slicing it again.

The edit is worked out, and checked, once for all the shaders whose text starts alike.
"""

import functools
import re
from collections import Counter
from collections.abc import Iterable

from msgspec.msgpack import Decoder, encode

from shaderbuild import disk
from shaderbuild.api import Request
from shaderbuild_frontend_hlsl.slicing import dropped, runs
from shaderbuild_frontend_hlsl.slicing.edits import Edit, between
from shaderbuild_frontend_hlsl.slicing.runs import Run
from shaderbuild_frontend_hlsl.slicing.unit import Unit
from shaderbuild_frontend_hlsl.tokens import Unsliceable

_MOST_EDITS = 200
_FUNCTION = re.compile(r'(?<=[\w>"])(?<!\breturn)(?<!\belse)\s+(\w+)\s*\(')  # after its type
_WORD = re.compile(r"[\w$]+")
_LAST = Decoder(tuple[list[Run], bytes, bytes])
_edits: dict[bytes, Edit | None] = {}


def remember(request: Request, now: list[Run], products: dict[str, bytes]) -> None:
    digests = [disk.digest(products[name]) for name in ("slice", "origins")]
    request.facts.remember(_name(request), encode((now, *digests)))


def products(request: Request, now: list[Run], flags: bytes) -> dict[str, bytes] | None:
    """What slicing `now` would give, if that follows from the last slice."""
    facts = request.facts
    if not (last := facts.recall(_name(request))):
        return None
    before, slice_digest, origins_digest = _LAST.decode(last)
    old, new, later = _cut(before, now)
    # The last run has the root signature, which no declaration names.
    if not later or not (edit := _edit(request, old, new, flags)):
        return None
    changed = {run.file for run in set(old) ^ set(new)} & _entered_twice(before)
    if edit.moved and any(run.file in changed and not run.blank for run in later):
        return None  # `origins` does not say which of a header's expansions a line is from
    text, origins = facts.product(slice_digest), facts.product(origins_digest)
    if not text or _mentions(f"{text.decode()} {request.params['entry']}", edit.touched):
        return None
    code = runs.texts(facts, later)
    if not (origins and code):
        return None
    if edit.redeclared and any(edit.redeclared & _words(each) for each in code):
        return None
    if edit.overloadable and any(edit.overloadable & _functions(each) for each in code):
        return None
    lines = origins.split(b"\n")
    return {"slice": text, "origins": b"\n".join(map(edit.moved.get, lines, lines))}


def _cut(before: list[Run], now: list[Run]) -> tuple[list[Run], list[Run], list[Run]]:
    """Each up to the last change, and the runs that follow in both."""
    old, new = list(before), list(now)
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    return old, new, now[len(new) :]


def _entered_twice(found: list[Run]) -> set[str]:
    entries = Counter(run.file for run in found if run.line == 1)
    return {file for file, count in entries.items() if count > 1}


def _edit(request: Request, before: list[Run], now: list[Run], flags: bytes) -> Edit | None:
    # Without its blank runs, a start no longer tells which source it is in.
    starts = [[run for run in each if not run.blank] for each in (before, now)]
    key = disk.digest(encode((request.facts.scope, flags, starts)))
    if key not in _edits:
        if len(_edits) > _MOST_EDITS:
            _edits.clear()
        _edits[key] = _checked(request, starts, flags)
    return _edits[key]


def _checked(request: Request, starts: list[list[Run]], flags: bytes) -> Edit | None:
    before, now = (runs.texts(request.facts, each) for each in starts)
    if before is None or now is None:
        return None
    try:
        old, new = (Unit("".join(each)[1:], flags) for each in (before, now))
    except Unsliceable:
        return None

    def as_before(number: int) -> bool:
        names = new.declarations[number].names
        alike = all(old.meaning.get(name) == new.meaning[name] for name in names)
        return alike and (old.late[1] == new.late[1] or number not in new.instantiating)

    edit = between(old, new)
    return edit if edit and dropped.compiles(request, new, as_before) else None


@functools.lru_cache(512)
def _words(run: str) -> set[str]:
    return {*_WORD.findall(run)}


@functools.lru_cache(512)
def _functions(run: str) -> set[str]:
    return {*_FUNCTION.findall(run)}


def _mentions(text: str, names: Iterable[str]) -> bool:
    return any(
        name in text and re.search(rf"{(word := re.escape(name))}(?<!\w{word})(?!\w)", text)
        for name in names
    )


def _name(request: Request) -> bytes:
    return encode((request.inputs["source"], request.inputs["defines"], request.params))
