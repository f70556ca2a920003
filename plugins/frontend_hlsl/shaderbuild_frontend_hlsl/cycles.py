"""Include cycles. DXC goes on after its own limit on depth, which can take for ever."""

import functools
import posixpath
import re
from collections.abc import Iterator, Sequence

from shaderbuild_frontend_hlsl import bare, flags

MAX_DEPTH = 150  # DXC's is 200, which leaves room for one more lap

_GUARD = re.compile(
    rb"#\s*pragma\s+once|#\s*if(?:ndef|\s*!\s*defined)[\s(]+(\w+)[\s)]+#\s*define\s+\1\b.*\n"
    rb"(?!\s*#\s*endif)"
)
_INCLUDE = re.compile(rb'(?m)^#[ \t]*include[ \t]*["<]([^">\n]+)')
_BY_MACRO = re.compile(rb"(?m)^#[ \t]*include[ \t]+\w")
_ANY = "a file that a macro names"
_BOUNDED = b"""#if __INCLUDE_LEVEL__ > %d && !defined(__shaderbuild_cycle)
#define __shaderbuild_cycle
#line 1
#error an include cycle without end: %b: add #pragma once
#endif
#ifndef __shaderbuild_cycle
#line 1
%b

#endif
"""


class Cycles:
    def __init__(self, args: Sequence[str]) -> None:
        # Debug information holds files as they are served, so there none is changed on suspicion.
        self._suspects = not any(map(flags.DEBUG.match, args))
        self._includes: dict[str, list[str]] = {}
        self._paths: dict[str, set[str]] = {}  # by file name

    def bounded(self, path: str, text: bytes) -> bytes:
        """A file as it is served. If it may close a cycle, that ends with an error when deep."""
        path = posixpath.normpath(path)
        self._includes[path] = _unguarded(text)
        self._paths.setdefault(posixpath.basename(path), set()).add(path)
        cycle = " -> ".join(self._through(path))
        if not cycle and self._suspects and _ANY in self._includes[path]:
            cycle = f"{path} -> {_ANY}"
        return _BOUNDED % (MAX_DEPTH, cycle.encode(), text) if cycle else text

    def _through(self, start: str) -> list[str]:
        todo, seen = [[start]], set()
        while todo:
            way = todo.pop()
            for included in self._included(way[-1]):
                if included == start:
                    return [*way, start]
                if included not in seen:
                    seen.add(included)
                    todo.append([*way, included])
        return []

    def _included(self, path: str) -> Iterator[str]:
        """Of the files so far, those that it may name from its own folder or another."""
        for name in self._includes[path]:
            for other in sorted(self._paths.get(name.rpartition("/")[2], ())):
                beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
                if other == beside or f"/{other}".endswith(f"/{name}"):
                    yield other


@functools.lru_cache(256)
def _unguarded(text: bytes) -> list[str]:
    """What it includes before any include guard."""
    guard = _GUARD.search(text)
    if b"include" not in text[: guard.start() if guard else None]:
        return []
    start = _GUARD.split(bare.view(text), 1)[0]
    names = [name.decode().replace("\\", "/") for name in _INCLUDE.findall(start)]
    return [*names, _ANY] if _BY_MACRO.search(start) else names
