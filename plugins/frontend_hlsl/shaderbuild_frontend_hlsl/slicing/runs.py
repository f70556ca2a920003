"""Preprocessed text in runs, which shaders and builds share through the store."""

import functools
import itertools
import re
from typing import NamedTuple

from shaderbuild import disk
from shaderbuild.facts import Facts
from shaderbuild_frontend_hlsl import includes
from shaderbuild_frontend_hlsl.tokens import file_named

_MARKER = "\n#line "
_FILE = re.compile(r'\d+ "(.*)"')
_MOST_CHARACTERS = 8 << 20

_texts: dict[bytes, str] = {}
_characters = 0


class Run(NamedTuple):
    """The output from where the preprocessor enters or returns to a file, until it leaves."""

    file: str  # as a marker spells it
    digest: bytes
    line: int  # its first
    blank: bool

    @property
    def path(self) -> str:
        return _path(self.file)


def split(text: str) -> list[tuple[str, str]]:
    """Each run's file and text, which starts with a line break and a marker."""
    runs = itertools.groupby(f"\n{text}".split(_MARKER)[1:], _file)
    return [(file, _MARKER + _MARKER.join(chunks)) for file, chunks in runs]


def keep(facts: Facts, file: str, text: str) -> Run:
    digest = disk.digest(data := text.encode())
    if digest not in _texts:
        _hold(digest, text)
        facts.remember(digest, data)
    marker, _, rest = text[len(_MARKER) :].partition("\n")
    return Run(file, digest, int(marker.partition(" ")[0]), not rest.strip())


def texts(facts: Facts, runs: list[Run]) -> list[str] | None:
    """None if the store has lost any."""
    found = []
    for run in runs:
        if (text := _texts.get(run.digest)) is None:
            if (data := facts.recall(run.digest)) is None:
                return None
            _hold(run.digest, text := data.decode())
        found.append(text)
    return found


@functools.lru_cache(256)
def _path(marker: str) -> str:
    return includes.tidy(file_named(marker))


def _hold(digest: bytes, text: str) -> None:
    global _characters
    if _characters > _MOST_CHARACTERS:
        _texts.clear()
        _characters = 0
    _texts[digest] = text
    _characters += len(text)


def _file(chunk: str) -> str:
    return found[1] if (found := _FILE.match(chunk)) else ""
