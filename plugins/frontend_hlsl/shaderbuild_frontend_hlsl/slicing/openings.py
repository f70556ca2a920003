"""Expands a large header once for all the shaders that open with it.

A header, with all that it includes, expands alike wherever the macros that it can name are alike.
So a later shader gives DXC only its directives, and takes the earlier shader's runs.
"""

import functools
import itertools
import re
from collections.abc import Sequence, Set
from typing import NamedTuple

from shaderbuild.api import Request
from shaderbuild_frontend_hlsl import bare, includes
from shaderbuild_frontend_hlsl.slicing.runs import Run

_LEAST_BYTES = 8_000
_MOST_OPENINGS = 500
_MOST_FORMS = 8  # of one header, under different defines
_JOINS = (b"##", b"\\ ", b"\\\t")  # each can make one word of two
_WORD = re.compile(b"|".join([rb"[\w$\x80-\xff]+", *map(re.escape, _JOINS)]))
_PLACED = (b"__INCLUDE_LEVEL__", b"__has_include")  # they depend on who includes the header
_MACRO = re.compile(rb"#\s*(?:define|undef)\s+([\w$\x80-\xff]+)")
# A pragma can hide a warning. The rest can hide a directive from us.
_OBSCURE = re.compile(rb"#\s*pragma(?!\s+once)|/\*|\\[ \t]")


class _Opening(NamedTuple):
    texts: dict[str, bytes]  # by path, the header's first
    runs: list[Run]
    defines: dict[str, str]  # those that it can name


_known: dict[tuple[object, str], list[_Opening]] = {}


class Opener:
    """One run of the preprocessor, on `source`."""

    def __init__(self, request: Request, args: Sequence[str]) -> None:
        self.source = includes.Source(request, bare.VIEW, self._is_known)
        self.opening: _Opening | None = None  # the one whose code DXC was spared
        self._key, self._defines = (request.facts.scope, *args), request.inputs["defines"]
        self._flags = " ".join([*args, *self._defines.values()]).encode()

    def completed(self, found: list[Run]) -> list[Run] | None:
        """The runs with the opening's code put back, if DXC went through it as it did before."""
        assert self.opening
        texts, known, _ = self.opening
        places = [at for at, run in enumerate(found) if run.path in texts]
        if not places or not texts.items() <= self.source.files.items():
            return None
        start, end = places[0], places[-1] + 1
        alike = [run.file for run in found[start:end]] == [run.file for run in known]
        return [*found[:start], *known, *found[end:]] if alike else None

    def offer(self, files: dict[str, bytes | None], found: list[Run]) -> None:
        """Note the openings of a whole run."""
        if len(_known) > _MOST_OPENINGS:
            _known.clear()
        paths = [run.path for run in found]
        for path in dict.fromkeys(paths).keys() - {paths[0]}:
            start, end = paths.index(path), len(paths) - paths[::-1].index(path)
            texts = {each: files.get(each) or b"" for each in paths[start:end]}
            if not texts.keys().isdisjoint(paths[:start] + paths[end:]):
                continue
            large = sum(map(len, texts.values())) > _LEAST_BYTES
            if large and (defines := self._named(files, texts)) is not None:
                forms = _known.setdefault((self._key, path), [])
                forms[:] = [_Opening(texts, found[start:end], defines), *forms][:_MOST_FORMS]

    def _is_known(self, path: str) -> bool:
        for each in () if self.opening else _known.get((self._key, path), ()):
            if self._named(self.source.files, each.texts) == each.defines:
                self.opening = each
                break
        return bool(self.opening and path in self.opening.texts)

    def _named(
        self, files: dict[str, bytes | None], texts: dict[str, bytes]
    ) -> dict[str, str] | None:
        """The defines that an opening can name. None if it may see anything of earlier files."""
        words = _words(self._flags, *texts.values())
        earlier = itertools.takewhile(lambda path: path not in texts, files)
        macros = (_macros(files[path] or b"") for path in earlier)
        if any(each is None or _spells(words, each) for each in macros):
            return None
        return {k: v for k, v in self._defines.items() if _spells(words, [k.encode()])}


@functools.lru_cache(256)
def _macros(text: bytes) -> list[bytes] | None:
    """What it may change for the files that it includes."""
    text = text.replace(b"\\\n", b"")
    return None if _OBSCURE.search(text) else [*_PLACED, *_MACRO.findall(text)]


@functools.lru_cache(32)
def _words(*texts: bytes) -> Set[bytes]:
    return set().union(*map(_words_of, texts))


@functools.lru_cache(128)
def _words_of(text: bytes) -> Set[bytes]:
    return set(_WORD.findall(text.replace(b"\\\n", b"")))


def _spells(words: Set[bytes], names: list[bytes]) -> bool:
    """Whether one is among the words, or could be pasted together from them and from numbers."""
    if not words.isdisjoint(names):
        return True
    return not words.isdisjoint(_JOINS) and any(_pasted(words, name) for name in names)


def _pasted(words: Set[bytes], name: bytes) -> bool:
    starts = [0]
    for start in starts:
        ends = set(range(start + 1, len(name) + 1)).difference(starts)
        starts += [end for end in ends if name[start:end] in words or name[start:end].isdigit()]
    return len(name) in starts
