"""Include cycles that nothing can end. DXC may follow one until it is stopped."""

import functools
import posixpath
import re

from shaderbuild_frontend_hlsl import bare

_MAY_STOP = re.compile(rb"#\s*(?:if|pragma)|_Pragma")
_INCLUDE = re.compile(rb'(?m)^#[ \t]*include[ \t]*"([^"\n]+)"')


class Cycles:
    def __init__(self) -> None:
        self._includes: dict[str, list[str]] = {}

    def through(self, path: str, text: bytes) -> list[str]:
        """Note a file that is being served. Gives the cycle that it closes, if any."""
        start = posixpath.normpath(path)
        self._includes[start] = _certain(start, text)
        todo, seen = [[start]], set()
        while todo:
            way = todo.pop()
            for included in self._includes.get(way[-1], ()):
                if included == start:
                    return [*way, start]
                if included not in seen:
                    seen.add(included)
                    todo.append([*way, included])
        return []


@functools.lru_cache(256)
def _certain(path: str, text: bytes) -> list[str]:
    """What it includes before any condition or pragma, as found in its own folder."""
    stop = _MAY_STOP.search(text)
    if b"include" not in text[: stop.start() if stop else None]:
        return []
    stripped = bare.view(text)
    if b"/*" in stripped or b"\\\n#" in stripped:
        return []
    names = _INCLUDE.findall(_MAY_STOP.split(stripped, 1)[0])
    return [posixpath.normpath(posixpath.join(posixpath.dirname(path), n.decode())) for n in names]
