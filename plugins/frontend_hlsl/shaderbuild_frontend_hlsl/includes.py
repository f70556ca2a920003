"""Runs DXC on a source file, serving and recording its includes."""

import functools
import itertools
import os
import posixpath
import re
from collections.abc import Callable, Sequence

from shaderbuild import disk
from shaderbuild.api import Request
from shaderbuild.errors import UsageError
from shaderbuild.text import decode
from shaderbuild_frontend_hlsl import bare, dxc, locate, missing
from shaderbuild_frontend_hlsl.cycles import Cycles

TEXT = f"{__name__}:utf8"

_ONCE = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
_checked: set[str] = set()


def utf8(data: bytes) -> bytes:
    """DXC on Linux takes a UTF-16 file for a missing one."""
    return decode(data).encode()


def compiler(request: Request) -> dxc.Dxc:
    path = request.tools[0]
    if path not in _checked:
        if request.facts.unknown([b"pinned"]):
            locate.check_carried(path)
            request.facts.learn([b"pinned"])
        _checked.add(path)
    return dxc.load(path)


@functools.lru_cache(4096)
def tidy(path: str) -> str:
    """`..` stays, as the folder before it may be a link."""
    return re.sub(r"(?<![^/])(\./+)+", "", _unescape(path).replace("\\", "/"))


def _escape(folder: str) -> str:
    """DXC on Linux passes over an include folder whose name is not ASCII."""
    return re.sub(r"[^\0-\x7f]", lambda found: f"~u{ord(found[0]):06x}~", folder)


def _unescape(text: str) -> str:
    return re.sub(r"~u(0[0-9a-f]{5})~", lambda found: chr(int(found[1], 16)), text)


class Source:
    """One variant's source. `view` says which form of each file DXC is given.

    It is given only the directives of those that `known` accepts.
    """

    def __init__(
        self, request: Request, view: str = TEXT, known: Callable[[str], bool] | None = None
    ) -> None:
        self._request, self._view, self._known = request, view, known
        self.any_case = False
        self.files: dict[str, bytes | None] = {}  # all that were asked for, in order

    @property
    def served(self) -> list[bytes]:
        return [text for text in self.files.values() if text]

    def read(self, path: str) -> bytes | None:
        text = self.files[path] = self._request.files.read(path, self._view)
        return text

    def mentions(self, pattern: re.Pattern[bytes]) -> bool:
        """In any file so far, or in a flag."""
        words = [*self._request.inputs["defines"].values(), *self._request.params["args"]]
        texts = (" ".join(words).encode(), *self.served)
        return any(_has(pattern, text) for text in texts)

    def run(self, args: Sequence[str], trailer: bytes = b"") -> dxc.Output:
        output = self._run(args, trailer)
        if not output.ok and "file not found" in output.messages:
            # Only now, so that whatever plain DXC builds is built from the same files.
            self.any_case = True
            output = self._run(args, trailer)
        return output._replace(messages=_unescape(output.messages))

    def _run(self, args: Sequence[str], trailer: bytes) -> dxc.Output:
        serve = functools.partial(self._serve, Cycles(args))
        source, defines = self._request.inputs["source"], self._request.inputs["defines"]
        if (text := serve(source)) is None:
            raise UsageError("there is no such source file")
        if source.startswith(("/", "-")):
            source = f"./{os.path.relpath(source)}"  # or DXC takes it for a flag
        args = [
            _escape(arg) if not arg.isascii() and "-I" in (before, arg[:2]) else arg
            for before, arg in itertools.pairwise(["", *args])
        ]
        macros = [word for name, value in defines.items() for word in ("-D", f"{name}={value}")]
        return missing.compile(
            compiler(self._request), text + trailer, [source, *macros, *args], serve
        )

    def _serve(self, cycles: Cycles, asked: str) -> bytes | None:
        path = tidy(asked)
        text = self.read(path)
        if text is None and self.any_case:
            path = true_case(self._request, path)
            text = self.read(path)
        if text is None:
            return None
        if self._known and self._known(path):
            text = bare.directives(text)
        text = cycles.bounded(path, text)
        return _guarded(text, path) if self.any_case and _ONCE.search(text) else text


@functools.lru_cache(1024)
def _has(pattern: re.Pattern[bytes], text: bytes) -> bool:
    return bool(pattern.search(text))


def true_case(request: Request, path: str) -> str:
    """The path as it is spelled on disk, where only letter case differs."""
    parts = path.split("/")
    found = parts.pop(0) + "/" if os.path.isabs(path) else ""
    for part in [f"{folder}/" for folder in parts[:-1]] + parts[-1:]:
        names = request.files.listing(found) if part not in ("../", "/") else [part]
        alike = (name for name in names if name.casefold() == part.casefold())
        found += part if part in names else next(alike, part)
    return found


def _guarded(text: bytes, path: str) -> bytes:
    """`#pragma once` goes by spelling, so a file asked for in two cases needs a real guard."""
    guard = b"__shaderbuild_" + disk.digest(posixpath.normpath(path).encode()).hex().encode()
    return b"#ifndef %b\n#line 1\n%b\n\n#endif\n" % (guard, _ONCE.sub(b"#define " + guard, text))
