"""The output folder: atomic writes, index.json, and removing only what we wrote.

index.json says which files are ours. Until it is rewritten, a journal says so for new ones, which
lets the build after a kill clean up.
"""

import contextlib
import os
import shutil
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import IO, Any

import msgspec
from msgspec import Struct

from shaderbuild import disk
from shaderbuild.api import Artifact
from shaderbuild.errors import UsageError
from shaderbuild.files import Files
from shaderbuild.naming import INDEX, is_inside, is_loose
from shaderbuild.project import MANIFEST
from shaderbuild.store import Store

INDEX_VERSION = 1
_LOCK, _JOURNAL, _STAGING = ".lock", ".journal", ".staging"
_DISPLACED = ".displaced"
_NOT_FILES = ("name", "source", "entry", "stage", "target", "defines", "digest")
_REPLACE_PATIENCE = 2.0


class Published(Struct, array_like=True, gc=False):
    entry: bytes  # in index.json
    files: dict[str, bytes]  # digests by path


def artifact_entry(artifact: Artifact, digest: bytes, paths: dict[str, str]) -> dict[str, Any]:
    shader = artifact.shader
    return {
        "source": artifact.source,
        "entry": shader.entry,
        "stage": shader.stage,
        "target": shader.target,
        "defines": artifact.defines,
        "path" if is_loose(artifact) else "name": artifact.path,
        "digest": digest.hex(),
        **paths,
    }


class Outputs:
    """`published` is by an artifact's path or a group's name. Use it only while locked."""

    def __init__(
        self,
        files: Files,
        store: Store,
        published: dict[str, Published],
        index: bytes,
        name: str = INDEX,
        project: str = "",
    ):
        # Only an output folder outside its project can be taken for another's.
        inside = os.path.join(files.root, "").startswith(os.path.join(project, ""))
        self._project = "" if inside or name != INDEX else _from(files.root, project)
        self.name = name
        self._journal_name = _JOURNAL if name == INDEX else name + _JOURNAL
        self.files, self.published, self.index = files, published, index
        self.changed: dict[str, None] = {}
        self._store = store
        self._owners = Counter(path for item in published.values() for path in item.files)
        self._dropped: set[str] = set()
        self._lock: sqlite3.Connection | None = None
        self._journal: IO[bytes] | None = None
        self.stale_index = True

    def lock(self, waiting: Callable[[], None]) -> bool:
        """Wait for other builds of this folder. True if anything else has written here."""
        if self._lock:
            return False
        os.makedirs(self.files.root, exist_ok=True)
        # SQLite's lock works on every system, and ends with the process.
        lock = sqlite3.connect(self.files.full(_LOCK), timeout=0.1, isolation_level=None)
        while not self._lock:
            try:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
                self._lock = lock
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                    os.truncate(self.files.full(_LOCK), 0)
                elif error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    waiting()
                else:
                    raise UsageError(f"cannot lock {self.files.root}: {error}") from None
        self.files.forget([self.name, self._journal_name])
        if self.files.digest(self.name) == self.index and not self.files.exists(self._journal_name):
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
        """Write what differs. False, with nothing written, if the store has lost any of it."""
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
        for path, data in needed.items():
            assert data is not None
            self._write(path, data, item.files[path])
            self.changed[path] = None
        if self.published.get(name) != item:
            self._set(name, item)
        return True

    def keep_last_good(self, name: str) -> None:
        """An entry stays in the index only while its files are as it says."""
        item = self.published.get(name)
        if item and not self.intact(item) and not self.publish(name, item):
            self._set(name, None)

    def retain(self, names: Iterable[str]) -> None:
        for name in self.published.keys() - names:
            self._set(name, None)

    def commit(self, artifacts: Iterable[str], groups: Iterable[str]) -> None:
        """Write the index, in this order, and then remove what it no longer names."""
        if self.stale_index:
            text = b'{"version":%d,"artifacts":[\n%b\n]' % (INDEX_VERSION, self._entries(artifacts))
            if others := self._entries(groups):
                text += b',"groups":[\n%b\n]' % others
            if self._project:
                text += b',"project":' + msgspec.json.encode(self._project)
            text += b"}\n"
            unowned = [path for path in self._dropped if not self._owners[path]]
            if unowned:
                self._note_for_removal(unowned)
            if (digest := disk.digest(text)) != self.files.digest(self.name):
                self._write(self.name, text, digest)
            self.index, self.stale_index = digest, False
            self._remove(unowned)
            self._dropped.clear()
        self._end_journal()

    def _note_for_removal(self, paths: list[str]) -> None:
        with open(self.files.full(self._journal_name), "ab") as journal:
            journal.writelines(b"\n" + msgspec.json.encode({"name": "", "old": p}) for p in paths)

    def _end_journal(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None
        for name in (self._journal_name, _STAGING):
            with contextlib.suppress(FileNotFoundError):
                os.remove(self.files.full(name))
        shutil.rmtree(self.files.full(_DISPLACED), ignore_errors=True)
        self.files.forget([self._journal_name])
        self.files.digest(self._journal_name)

    def _entries(self, names: Iterable[str]) -> bytes:
        return b",\n".join([item.entry for item in map(self.published.get, names) if item])

    def _set(self, name: str, item: Published | None) -> None:
        if old := self.published.pop(name, None):
            self._owners.subtract(old.files.keys())
            self._dropped.update(old.files)
        if item:
            self.published[name] = item
            for path in item.files:
                self._owners[path] += 1
        self.stale_index = True

    def _write(self, path: str, data: bytes, digest: bytes) -> None:
        staging, target = self.files.full(_STAGING), self.files.full(path)
        with open(staging, "wb") as file:
            file.write(data)
        deadline = time.monotonic() + _REPLACE_PATIENCE
        while True:
            try:
                os.replace(staging, target)
                return self.files.wrote(path, digest)
            except (FileNotFoundError, PermissionError) as error:
                if time.monotonic() > deadline:
                    if os.name != "nt" or not os.path.isfile(target):
                        raise
                    self._displace(staging, target)
                    return self.files.wrote(path, digest)
                if isinstance(error, FileNotFoundError):
                    os.makedirs(os.path.dirname(target), exist_ok=True)
                else:
                    time.sleep(0.02)  # Windows refuses while the engine is reading it

    def _displace(self, staging: str, target: str) -> None:
        """Windows replaces no open file, but renames one that is open with FILE_SHARE_DELETE."""
        os.makedirs(folder := self.files.full(_DISPLACED), exist_ok=True)
        os.rename(target, aside := os.path.join(folder, os.urandom(8).hex()))
        try:
            os.rename(staging, target)
        except OSError:
            os.rename(aside, target)
            raise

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

    def _read_index(self) -> dict[str, Any]:
        """Empty if it is damaged. One that is somebody else's is refused."""
        path = self.files.full(self.name)
        try:
            index = msgspec.json.decode(disk.content(path) or b"")
        except (msgspec.DecodeError, UnicodeError):
            return {}
        version = index.get("version") if isinstance(index, dict) else None
        if isinstance(version, int) and version > INDEX_VERSION:
            raise UsageError(f"{path} is from a newer shaderbuild, or another tool: upgrade")
        entries = index.get("artifacts") if version == INDEX_VERSION else None
        if not isinstance(entries, list) or not all(map(_is_entry, entries)):
            if self.published:
                return {}
            raise UsageError(f"{path} is not shaderbuild's: move it, or choose another `out`")
        other = str(index.get("project", self._project))
        if other != self._project and os.path.exists(self.files.full(f"{other}/{MANIFEST}")):
            raise UsageError(
                f"{path} belongs to the project at {os.path.normpath(self.files.full(other))}: "
                "give each its own `out`, or delete that file to take the folder over"
            )
        return dict(index)

    def _recover(self) -> None:
        """Take over the entries that are on disk, where their files bear them out."""
        self.files.forget()
        self.stale_index = True
        index = self._read_index()
        lists = [index.get("artifacts"), index.get("groups")]
        journal = disk.content(self.files.full(self._journal_name)) or b""
        lists.append([*map(_json, journal.split(b"\n"))])
        for entry in (e for each in lists if isinstance(each, list) for e in each):
            name = entry.get("path", entry.get("name")) if isinstance(entry, dict) else None
            if not isinstance(name, str):
                continue
            paths = [v for k, v in entry.items() if k not in _NOT_FILES and isinstance(v, str)]
            files = {path: self.files.digest(path) for path in paths if is_inside(path)}
            self._dropped.update(files)
            digest = files.get(name, b"").hex() if "path" in entry else entry.get("digest")
            if name and all(files.values()) and entry.get("digest", digest) == digest:
                self._set(name, Published(msgspec.json.encode(entry), files))


def _is_entry(entry: object) -> bool:
    return isinstance(entry, dict) and {"source", "target", "digest"} <= entry.keys()


def _from(folder: str, path: str) -> str:
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:  # on another drive
        return path


def _json(text: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError):
        return {}
