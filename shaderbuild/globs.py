"""Glob matching over recorded listings, so that a new or deleted file is noticed."""

import bisect
import fnmatch
import os
import posixpath
import re
from collections.abc import Iterator

from shaderbuild.files import Files


def glob(files: Files, pattern: str, skip: frozenset[str] = frozenset()) -> list[str]:
    """Sorted files that match. Wildcards pass over hidden names and the folders in `skip`.

    As on Windows, letter case does not count, but a name that is spelled exactly wins.
    """
    parts = pattern.split("/")
    start = parts.pop(0) + "/" if os.path.isabs(pattern) else ""
    if parts[-1] == "**":
        parts.append("*")
    return sorted(set(_walk(files, start, parts, skip)))


def _walk(files: Files, folder: str, parts: list[str], skip: frozenset[str]) -> Iterator[str]:
    part, rest = parts[0], parts[1:]
    if part == ".." and rest:
        yield from _walk(files, f"{folder}../", rest, skip)
    elif part == "**":
        yield from _walk(files, folder, rest, skip)
        for name in _matches(files, folder, "*/", skip):
            if not _loops(files.full(folder + name[:-1])):
                yield from _walk(files, folder + name, parts, skip)
    elif rest:
        for name in _matches(files, folder, part + "/", skip):
            yield from _walk(files, folder + name, rest, skip)
    else:
        yield from (folder + name for name in _matches(files, folder, part, skip))


def _matches(files: Files, folder: str, part: str, skip: frozenset[str]) -> list[str]:
    names = files.listing(folder)
    if part in names[(at := bisect.bisect_left(names, part)) : at + 1]:
        return [part]
    matches = re.compile(fnmatch.translate(part), re.IGNORECASE).match
    return [
        name
        for name in filter(matches, names)
        if name.endswith("/") == part.endswith("/")
        and (part[0] == "." or name[0] != ".")
        and (name[-1] != "/" or (is_text(name) and posixpath.normpath(folder + name) not in skip))
    ]


def is_text(name: str) -> bool:
    """Whether it is more than bytes, as a name on Linux need not be."""
    return name.isascii() or not re.search("[\ud800-\udfff]", name)


def _loops(folder: str) -> bool:
    """Whether a link leads back to a folder above it."""
    if not os.path.islink(folder):
        return False
    target, above = os.path.realpath(folder), folder
    while above != (above := os.path.dirname(above)):
        if os.path.join(os.path.realpath(above), "").startswith(os.path.join(target, "")):
            return True
    return False
