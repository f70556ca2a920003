"""Glob matching over recorded listings, so that a new or deleted file is noticed."""

import fnmatch
import os
import posixpath
from collections.abc import Iterator

from shaderbuild.files import Files


def is_glob(pattern: str) -> bool:
    return any(mark in pattern for mark in "*?[")


def glob(files: Files, pattern: str, skip: frozenset[str] = frozenset()) -> list[str]:
    """Sorted files that match. Wildcards pass over hidden names and the folders in `skip`.

    Letter case does not count where nothing matches with it, as on Windows.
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
    if not is_glob(part) and os.name != "nt" and files.exists(folder + part):
        return [part]
    names = [name for name in files.listing(folder) if name.endswith("/") == part.endswith("/")]
    if part in names:
        return [part]
    wanted = part.casefold()
    return [
        name
        for name in names
        if fnmatch.fnmatchcase(name.casefold(), wanted)
        and (part[0] == "." or name[0] != ".")
        and posixpath.normpath(folder + name) not in skip
    ]


def _loops(folder: str) -> bool:
    """Whether a link leads back to a folder above it."""
    if not os.path.islink(folder):
        return False
    target, above = os.path.realpath(folder), folder
    while above != (above := os.path.dirname(above)):
        if os.path.join(os.path.realpath(above), "").startswith(os.path.join(target, "")):
            return True
    return False
