"""A consistent view of the file system that remembers everything it was asked."""

import functools
import os
import pkgutil
from collections.abc import Callable, Iterable
from typing import IO

from shaderbuild import disk
from shaderbuild.disk import MISSING, Known, Signature

UNREADABLE = b"?"
_LARGE = 4 << 20

resolve: Callable[[str], Callable[..., object]] = functools.cache(pkgutil.resolve_name)


class Files:
    """Digests and contents by path, relative to `root` or absolute.

    An answer stands until `forget`. A *view* is a pure function from a file's bytes to the part of
    them that matters, named as "module:function".
    """

    def __init__(self, root: str, known: Known | None = None, *, sources: bool = True) -> None:
        self.root = root
        self.known: Known = known if known is not None else {}
        self.seen: Known = {}
        self.views: dict[tuple[str, bytes], bytes] = {}
        self.epoch = 0
        self.changed: set[str] = set()  # paths whose answer differs from the one before
        self.examined: set[str] = set()  # paths whose content, not only presence, was asked for
        self._answers: dict[str, bytes] = {}
        self._prefix = os.path.join(root, "")
        self._data: dict[str, tuple[bytes, dict[str, bytes]]] = {}
        # Windows reports no change time, so an edit that restores the mtime would go unseen.
        self._trusted_above = _LARGE if sources and os.name == "nt" else -1

    def full(self, path: str) -> str:
        return path if os.path.isabs(path) else self._prefix + path

    def digest(self, path: str, view: str = "") -> bytes:
        self.examined.add(path)
        raw = (self.seen.get(path) or self._look(path))[1]
        if not view or raw in (MISSING, UNREADABLE):
            return raw
        if (view, raw) not in self.views:
            self.read(path, view)
            return self.digest(path, view)
        return self.views[view, raw]

    def read(self, path: str, view: str = "") -> bytes | None:
        """The bytes that `digest` describes, or None if there is no such file."""
        self.examined.add(path)
        raw = (self.seen.get(path) or self._look(path, keep=True))[1]
        if raw == MISSING:
            return None
        if path not in self._data or self._data[path][0] != raw:
            self._load(path, disk.metadata(self.full(path)), keep=True)
            return self.read(path, view)
        forms = self._data[path][1]
        if view not in forms:
            forms[view] = disk.viewed(view, forms[""])
        if view and (view, raw) not in self.views:
            self.views[view, raw] = disk.digest(forms[view])
        return forms[view]

    def exists(self, path: str) -> bool:
        return (self.seen.get(path) or self._look(path))[1] != MISSING

    def listing(self, folder: str) -> list[str]:
        return names(self.read(folder_key(folder)))

    def forget(self, paths: Iterable[str] | None = None) -> None:
        """Look at these paths, or at all, again."""
        self.epoch += 1
        if paths is None:
            self.seen.clear()
        for path in paths or ():
            self.seen.pop(path, None)

    def wrote(self, path: str, digest: bytes) -> None:
        self.known[path] = self.seen[path] = (None, digest)
        self._answers[path] = digest

    def settle(self) -> bool:
        """Get metadata for what was too new to trust. False if any of it has changed since."""
        young = [(path, digest) for path, (sign, digest) in self.seen.items() if sign is None]
        return not [path for path, digest in young if self._look(path)[1] != digest]

    def recheck(self, paths: Iterable[str]) -> None:
        """Look at these paths again now, which adds to `changed`."""
        for path in paths:
            self._look(path)

    def on_disk(self, digests: Iterable[tuple[str, bytes]]) -> bool:
        """Whether these paths hold these digests now."""
        now = Files(self.root, dict(self.known))
        return all(now.digest(path) == digest for path, digest in digests)

    def _answer(self, path: str, digest: bytes) -> None:
        if self._answers.setdefault(path, digest) != digest:
            self._answers[path] = digest
            self.changed.add(path)
            self.epoch += 1

    def _look(self, path: str, keep: bool = False) -> tuple[Signature | None, bytes]:
        found = disk.metadata(self.full(path))
        known = self.known.get(path)
        if known and known[0] == found:
            self.seen[path] = known
            self._answer(path, known[1])
        else:
            try:
                self._load(path, found, keep)
            except OSError:
                self.seen[path] = (None, UNREADABLE)
                self._answer(path, UNREADABLE)
        return self.seen[path]

    def _load(self, path: str, found: Signature, keep: bool) -> None:
        # The metadata comes first: a write in between makes it old, never the digest.
        sign = disk.signature(found) if not found or found[0] > self._trusted_above else None
        if found and _LARGE < found[0] <= disk.MAX_FILE_BYTES and not (keep or path.endswith("/")):
            data, digest = None, disk.large_digest(self.full(path))
        else:
            data = disk.content(self.full(path)) if found else None
            digest = MISSING if data is None else disk.digest(data)
        if path.endswith("/") and data and data.endswith(disk.HAS_LINKS):
            sign = None  # what a link leads to can change without touching its folder
        self._answer(path, digest)
        self.known[path] = self.seen[path] = (sign, digest)
        if keep and data is not None and self._data.get(path, (None,))[0] != digest:
            self._data[path] = (digest, {"": data})


class SentFiles(Files):
    """The files that came with a call, None for a missing one. No disk stands behind them."""

    def __init__(self, contents: dict[str, bytes | None]) -> None:
        super().__init__("")
        self._contents = contents
        self.lacked = False

    def digest(self, path: str, view: str = "") -> bytes:
        data = self.read(path, view)
        return MISSING if data is None else disk.digest(data)

    def read(self, path: str, view: str = "") -> bytes | None:
        if path not in self._contents:
            self.lacked = True
            raise OSError(f"{path} was not sent")
        data = self._contents[path]
        return _viewed_lately(view, data) if view and data is not None else data

    def on_disk(self, digests: Iterable[tuple[str, bytes]]) -> bool:
        return False


_viewed_lately = functools.lru_cache(1024)(disk.viewed)


def folder_key(folder: str) -> str:
    return (folder or ".").removesuffix("/") + "/"


@functools.lru_cache(64)
def names(listing: bytes | None) -> list[str]:
    """The names in a folder's listing. Folders end in `/`."""
    return os.fsdecode(listing or b"").split("\0")[:-1]


class Reader:
    """The files as one action sees them. It records each look-up, also those that find nothing."""

    def __init__(self, files: Files, trail: IO[bytes] | None = None) -> None:
        """Paths also go to `trail` at once, where they outlive a crash."""
        self._files, self._trail = files, trail
        if trail:
            trail.seek(0)
            trail.truncate()
        self.reads: dict[tuple[str, str], tuple[bytes, bytes]] = {}

    def read(self, path: str, view: str = "") -> bytes | None:
        """With a `view`, the action is given, and depends on, only that part of the file."""
        files = self._files
        if self._trail:
            self._trail.write(os.fsencode(f"{path}\0"))
        data = files.read(path, view)
        self.reads[path, view] = (files.digest(path), files.digest(path, view))
        return data

    def listing(self, folder: str) -> list[str]:
        return names(self.read(folder_key(folder)))

    def unchanged(self) -> bool:
        """Whether the disk still holds what was read: for tools that read files by themselves."""
        return self._files.on_disk((path, raw) for (path, _), (raw, _) in self.reads.items())
