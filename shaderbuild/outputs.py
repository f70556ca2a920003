"""Publishing: the output folder's files and index.json, and removing only what we wrote.

index.json says which files are ours. Until it is rewritten, a journal says so for new ones, which
lets the build after a kill clean up.
"""

import contextlib
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable
from typing import IO

import msgspec

from shaderbuild import atomic, disk, index
from shaderbuild.errors import UsageError
from shaderbuild.files import Files
from shaderbuild.index import Published
from shaderbuild.naming import INDEX
from shaderbuild.state import State
from shaderbuild.store import Store

_JOURNAL = ".journal"


class Outputs:
    """`published` is by an artifact's path or a group's name. Use it only while locked."""

    def __init__(self, folder: str, name: str, project: str, store: Store, state: State) -> None:
        """`name` is the index's, and `project` the folder of the manifest."""
        self.files = Files(folder, state.outputs, sources=False)
        self.published, self._state = state.published, state
        # Only an output folder outside its project can be taken for another's.
        inside = disk.is_within(folder, project)
        self._project = "" if inside or name != INDEX else _from(folder, project)
        self.name = name
        self._journal_name = _JOURNAL if name == INDEX else name + _JOURNAL
        self.changed: dict[str, None] = {}
        self.contested: set[str] = set()  # due to change for one entry while another names them
        self._settling: dict[str, dict[str, bytes]] = {}  # what `contenders` gave
        self._built: set[str] = set()  # the other entries are outside this build's filter
        self._no_twins = False  # known until a new name comes, so that a save searches nothing
        self._store = store
        self._owners = Counter(path for item in self.published.values() for path in item.files)
        self._dropped: set[str] = set()
        self._lock: sqlite3.Connection | None = None
        self._journal: IO[bytes] | None = None
        self.stale_index = True

    def lock(self, waiting: Callable[[], None]) -> bool:
        """Wait for other builds of this folder. True if anything else has written here."""
        if self._lock:
            return False
        self._lock = atomic.lock(self.files.root, waiting)
        self.files.forget([self.name, self._journal_name])
        as_we_left_it = self.files.digest(self.name) == self._state.index
        if as_we_left_it and not self.files.exists(self._journal_name):
            return False
        try:
            self._recover()
        except UsageError:
            self.unlock()
            raise
        return True

    @property
    def locked(self) -> bool:
        return self._lock is not None

    def unlock(self) -> None:
        if self._journal:
            with contextlib.suppress(OSError):
                self._journal.close()
        if self._lock:
            self._lock.close()
        self._lock = self._journal = None

    def intact(self, item: Published) -> bool:
        digest = self.files.digest
        return all(digest(path) == wanted for path, wanted in item.files.items())

    def publish(self, name: str, item: Published) -> bool:
        """Write what differs. False, with nothing written, if the store has lost any of it.

        A path that another entry names is written only after `contenders`, when all have spoken.
        """
        self._built.add(name)
        settled = self._settle(item) if self._settling else ()
        needed = {
            path: self._store.get(digest)
            for path, digest in item.files.items()
            if self.files.digest(path) != digest
        }
        if None in needed.values():
            return False
        if needed:
            journal = self.files.full(self._journal_name)
            self._journal = self._journal or open(journal, "ab", buffering=0)  # noqa: SIM115
            self._journal.write(b"\n" + item.entry)
        old = self.published.get(name)
        for path, data in needed.items():
            assert data is not None
            own = 1 if old and path in old.files else 0
            digest = item.files[path]
            if self._owners[path] > own and path not in settled and digest.hex() not in path:
                self.contested.add(path)
                continue
            self._write(path, data, digest)
            self.changed[path] = None
        if old != item:
            self._set(name, item)
        return True

    def contenders(self) -> dict[str, dict[str, bytes]]:
        """For each contested path, the digest that each entry wants there, in any letter case."""
        paths = sorted(self.contested.union(self._twins()))
        found: dict[str, dict[str, bytes]] = {path.casefold(): {} for path in paths}
        for name, item in self.published.items() if found else ():
            for path, digest in item.files.items():
                if path.casefold() in found:
                    found[path.casefold()][name] = digest
        self._settling = {path: found[path.casefold()] for path in paths}
        return dict(self._settling)

    def keep_last_good(self, name: str) -> None:
        """An entry stays in the index only while its files are as it says."""
        self._built.add(name)
        item = self.published.get(name)
        if item and not self.intact(item) and not self.publish(name, item):
            self._set(name, None)

    def retain(self, names: Iterable[str]) -> None:
        for name in self.published.keys() - names:
            self._set(name, None)

    def commit(self, artifacts: Iterable[str], groups: Iterable[str]) -> None:
        """Write the index, in this order, and then remove what it no longer names."""
        if self.stale_index:
            text = index.text(self._entries(artifacts), self._entries(groups), self._project)
            if unowned := self._unowned():
                self._note_for_removal(unowned)
            if (digest := disk.digest(text)) != self.files.digest(self.name):
                self._write(self.name, text, digest)
            self._state.index, self.stale_index = digest, False
            self._remove(unowned)
            self._dropped.clear()
        self._end_journal()

    def _twins(self) -> list[str]:
        """Paths that are one file on Windows."""
        if self._no_twins or len(set(map(str.casefold, self._owners))) == len(self._owners):
            self._no_twins = True
            return []
        folded = Counter(map(str.casefold, owned := +self._owners))
        return [path for path in owned if folded[path.casefold()] > 1]

    def _settle(self, item: Published) -> list[str]:
        """Its contested paths that may be written now. A filtered build spares others' files."""
        paths = [path for path in item.files if path in self._settling]
        for path in paths:
            for name, digest in self._settling.pop(path).items():
                if digest != item.files[path] and name not in self._built:
                    raise ValueError(
                        f"{name.removeprefix('.')}, which is not being built, has other bytes at "
                        f"{path}: build both, or give each its own path"
                    )
        return paths

    def _unowned(self) -> list[str]:
        return [path for path in self._dropped if not self._owners[path]]

    def _note_for_removal(self, paths: list[str]) -> None:
        with open(self.files.full(self._journal_name), "ab") as journal:
            journal.writelines(b"\n" + msgspec.json.encode({"name": "", "old": p}) for p in paths)

    def _end_journal(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None
        with contextlib.suppress(FileNotFoundError):
            os.remove(self.files.full(self._journal_name))
        atomic.tidy(self.files.root)
        self.files.forget([self._journal_name])
        self.files.digest(self._journal_name)

    def _entries(self, names: Iterable[str]) -> list[bytes]:
        return [item.entry for item in map(self.published.get, names) if item]

    def _set(self, name: str, item: Published | None) -> None:
        if old := self.published.pop(name, None):
            self._owners.subtract(old.files.keys())
            self._dropped.update(old.files)
        if item:
            self.published[name] = item
            for path, digest in item.files.items():
                self._owners[path] += 1
                if self._no_twins and not (old and path in old.files):
                    self._no_twins = digest.hex() in path
        self.stale_index = True

    def _write(self, path: str, data: bytes, digest: bytes) -> None:
        try:
            atomic.write(self.files.root, path, data)
        except OSError:
            # An old output may lie where this needs a folder, or in a folder of this name.
            old = [each for each in self._unowned() if _nested(each, path)]
            if not old:
                raise
            self._remove(old)
            atomic.write(self.files.root, path, data)
        self.files.wrote(path, digest)

    def _remove(self, paths: list[str]) -> None:
        # Where letter case does not count, a renamed output is the same file as its old name.
        kept = {p.casefold(): p for p, count in self._owners.items() if count} if paths else {}
        for path in paths:
            del self._owners[path]
            with contextlib.suppress(OSError):
                twin = kept.get(path.casefold())
                if not (twin and os.path.samefile(self.files.full(twin), self.files.full(path))):
                    os.remove(self.files.full(path))
                folder = path
                while folder := folder.rpartition("/")[0]:
                    os.rmdir(self.files.full(folder))
            self.files.seen.pop(path, None)
            self.files.known.pop(path, None)

    def _recover(self) -> None:
        """Take over the entries that are on disk, where their files bear them out."""
        self.files.forget()
        self.stale_index = True
        last = self._state.index if self.published else b""
        found = index.read(self.files, self.name, self._project, last)
        journal = disk.content(self.files.full(self._journal_name)) or b""
        for claim in index.claims(self.files, found, journal):
            self._dropped.update(claim.files)
            if claim.holds:
                self._set(claim.name, Published(claim.entry, claim.files))


def _nested(one: str, other: str) -> bool:
    return one.startswith(f"{other}/") or other.startswith(f"{one}/")


def _from(folder: str, path: str) -> str:
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:  # on another drive
        return path
