"""Preprocesses again only the files that changed.

Macros come from directives alone. So while no directive changes, a file that is the same expands as
it did last time, and DXC needs only its directives. The text is always that of a whole run.
"""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.msgpack import Decoder, encode

from shaderbuild import disk
from shaderbuild.api import Request
from shaderbuild_frontend_hlsl import bare, includes
from shaderbuild_frontend_hlsl.slicing import runs, traps
from shaderbuild_frontend_hlsl.slicing.openings import Opener
from shaderbuild_frontend_hlsl.slicing.runs import Run

_LEAST_CHARACTERS = 4_000  # less is preprocessed sooner than it is looked up
_MOST_SHARED = 2000
LINE_MATTERS = (re.compile(rb"__LINE__"), re.compile(rb"#[ \t]*(?:line\b|\d)"))  # apart is quicker
# With these, code sees more of the preprocessor's state than its macros.
_STATEFUL = (re.compile(rb"__has_include"), *LINE_MATTERS)
_COUNTED = "__shaderbuild_counted"
# It ends the source. One that includes itself meets it twice, and so has counted too.
COUNTER_TEST = f"#if __COUNTER__\n{_COUNTED}\n#endif\n"


class Expansion(NamedTuple):
    text: str | None  # None for an error
    messages: str
    source: includes.Source
    runs: list[Run] | None = None  # where they can be used again


class _File(NamedTuple):
    path: str
    digest: bytes
    directives: bytes  # their digest


_LAST = Decoder(tuple[list[_File], list[Run]])
_shared: dict[bytes, list[Run]] = {}  # changed headers' runs, for the shaders that start alike


def whole(source: includes.Source, args: Sequence[str], trailer: bytes) -> Expansion:
    output = source.run(args, trailer)
    text = output.data.decode(errors="replace") if output.ok else None
    return Expansion(text, traps.without_warnings(output.messages), source)


def expand(request: Request, args: Sequence[str], trailer: bytes) -> Expansion:
    """As `whole` gives it for the files' bare forms, with the traps set."""
    facts, source = request.facts, includes.Source(request, bare.VIEW)
    args = [*args, *traps.ARGS]
    name = encode((request.inputs["source"], request.inputs["defines"], args, trailer))
    last = facts.recall(name)
    patched = _patched(request, source, args, trailer, *_LAST.decode(last)) if last else None
    found = _joined(request, source, patched) or _opened(request, args, trailer)
    if found.runs and _plain(found):
        files = [_file(*each) for each in found.source.files.items()]
        facts.remember(name, encode((files, found.runs)))
    return found


def _opened(request: Request, args: Sequence[str], trailer: bytes) -> Expansion:
    """With the help of another shader's run, if there was one."""
    opener = Opener(request, args)
    found = whole(opener.source, args, trailer)
    if opener.opening:
        parts = opener.completed(_runs(request, found)) if _plain(found) else None
        if joined := _joined(request, found.source, parts):
            return joined
        found = whole(includes.Source(request, bare.VIEW), args, trailer)
    if len(text := found.text or "") < _LEAST_CHARACTERS or not text.startswith("#line "):
        return found
    parts = _runs(request, found)
    if _plain(found):
        opener.offer(found.source.files, parts)
    return found._replace(runs=parts)


def _runs(request: Request, found: Expansion) -> list[Run]:
    return [runs.keep(request.facts, *run) for run in runs.split(found.text or "")]


def _joined(request: Request, source: includes.Source, parts: list[Run] | None) -> Expansion | None:
    texts = parts and runs.texts(request.facts, parts)
    return Expansion("".join(texts)[1:], "", source, parts) if texts else None


def _patched(
    request: Request,
    source: includes.Source,
    args: Sequence[str],
    trailer: bytes,
    files: list[_File],
    last: list[Run],
) -> list[Run] | None:
    """The last runs, with new ones for the files that changed."""
    now, changed = {}, {}
    # In DXC's order, so that nothing is read which DXC would not ask for.
    for old in files:
        new = now[old.path] = _file(old.path, source.read(old.path))
        if new.directives != old.directives:
            return None
        if new.digest != old.digest:
            changed[old.path] = new.digest
    main = files[0].path
    paths = [main if run.file == last[0].file else run.path for run in last]
    if not now.keys() >= {*paths}:
        return None  # a marker spells a path in a way that we cannot match
    if not (places := [at for at, path in enumerate(paths) if path in changed]):
        return last
    start = None if main in changed else _start(source.files[main] or b"", last, places[-1])
    headers = [
        (run.file, now[path].directives, changed.get(path))
        for run, path in zip(last[: places[-1] + 1], paths, strict=False)
        if run.file != last[0].file
    ]
    flags = (request.facts.scope, args, request.inputs["defines"])
    key = disk.digest(encode((flags, start, headers)))
    if start is None or key not in _shared:
        partial = includes.Source(request, bare.VIEW, lambda path: path not in changed)
        probe = whole(partial, args, trailer)
        fresh = runs.split(probe.text or "")
        if not _plain(probe) or [file for file, _ in fresh] != [run.file for run in last]:
            return None
        if len(_shared) > _MOST_SHARED:
            _shared.clear()
        _shared[key] = [runs.keep(request.facts, *fresh[at]) for at in places]
    new_runs = dict(zip(places, _shared[key], strict=True))
    return [new_runs.get(at, run) for at, run in enumerate(last)]


def _plain(found: Expansion) -> bool:
    """Whether its code had no effect but its own expansion."""
    if found.messages or found.source.any_case:
        return False
    if traps.sprung(found.text, "") or _COUNTED in (found.text or ""):
        return False
    return not any(map(found.source.mentions, _STATEFUL))


def _start(main: bytes, last: list[Run], place: int) -> bytes | None:
    """The source's directives before the run at `place`: all that it gives the headers so far."""
    line = next((run.line for run in last[place:] if run.file == last[0].file), 0)
    return bare.directives(b"\n".join(main.split(b"\n")[: line - 1]) + b"\n") if line else None


@functools.lru_cache(256)
def _file(path: str, text: bytes | None) -> _File:
    if text is None:
        return _File(path, disk.MISSING, disk.MISSING)
    return _File(path, disk.digest(text), disk.digest(bare.directives(text)))
