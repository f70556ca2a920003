"""What a path holds, and the metadata that saves reading it again.

A path that ends in `/` stands for a folder's listing. The no-op check imports this module, so it
imports next to nothing.
"""

import os
import stat
import time
from operator import attrgetter

import xxhash

digest = xxhash.xxh3_128_digest

MISSING = b""
"""The digest of a path with nothing at it."""

HAS_LINKS = b"links"
"""Ends the listing of a folder that has any."""

MAX_FILE_BYTES = 1 << 30

Signature = tuple[int, ...]
Known = dict[str, tuple[Signature | None, bytes]]
"""For each path, its digest and the metadata that vouches for it, if any does."""

signature_of = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")

_TICK = 25_000_000  # above the timer interval of Linux and Windows
_COARSE_TICK = 2_000_000_000  # FAT and some network drives


def metadata(path: str) -> Signature:
    """Size, mtime, ctime and inode, or () where there is nothing."""
    try:
        return signature_of(os.stat(path))
    except OSError:
        return ()


def signature(found: Signature) -> Signature | None:
    """Metadata just taken, or None if a further write could leave it as it is."""
    if not found:
        return found
    changed = max(found[1], found[2])
    tick = _TICK if changed % 1_000_000_000 else _COARSE_TICK
    return found if time.time_ns() - changed > tick else None


def content(path: str) -> bytes | None:
    """A file's bytes, or a folder's sorted names, each ended by NUL, with `/` after folders."""
    try:
        if path.endswith("/"):
            with os.scandir(path) as entries:
                listed = [entry for entry in entries if entry.name != "__pycache__"]
            names = sorted([f"{each.name}/" if each.is_dir() else each.name for each in listed])
            links = HAS_LINKS if any(each.is_symlink() for each in listed) else b""
            return os.fsencode("".join([f"{name}\0" for name in names])) + links
        found = os.stat(path)
        if not stat.S_ISREG(found.st_mode):
            return None
        if found.st_size > MAX_FILE_BYTES:
            raise OSError(0, f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB", path)
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def large_digest(path: str) -> bytes:
    """Of a file such as the compiler, in a quarter of the time that holding all of it takes."""
    state = xxhash.xxh3_128()
    with open(path, "rb", buffering=0) as file:
        while part := file.read(1 << 16):
            state.update(part)
    return state.digest()


def viewed(view: str, data: bytes) -> bytes:
    """A view is a pure function from a file's bytes to the part that matters: "module:function"."""
    module, _, name = view.partition(":")
    form = attrgetter(name)(__import__(module, fromlist=["*"]))(data)
    assert isinstance(form, bytes), f"{view} must return bytes"
    return form


def is_within(path: str, folder: str) -> bool:
    """Whether it is that folder or lies below it, by its spelling."""
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def cache_folder() -> str:
    if chosen := os.environ.get("SHADERBUILD_CACHE"):
        return os.path.abspath(chosen)
    import platformdirs

    return platformdirs.user_cache_dir("shaderbuild", appauthor=False)
