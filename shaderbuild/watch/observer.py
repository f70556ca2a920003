"""File events from watchdog, gathered until whoever is writing has finished."""

import os
import sys
import threading
import time
from collections.abc import Callable

from watchdog import events
from watchdog.observers import Observer as Backend
from watchdog.observers.api import BaseObserver, ObservedWatch

_QUIET = 0.04  # seconds after which a file that was not closed is taken as it is
_LONGEST_WAIT = 0.5  # a program that never stops writing must not hold up the rest

# Reading raises events too, and lost events are reported only if they are asked for.
_KINDS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.FileClosedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
]

if sys.platform == "linux":
    from watchdog.observers.inotify_move_event_grouper import InotifyMoveEventGrouper

    # A move out of the tree holds up all events this long, in case its other half comes.
    InotifyMoveEventGrouper.delay = 0.01


class Observer(events.FileSystemEventHandler):
    """`matters` and `wake` are called on watchdog's thread."""

    def __init__(self, matters: Callable[[str, bool], bool], wake: Callable[[], None]) -> None:
        self._matters, self._wake = matters, wake
        self._lock = threading.Lock()
        self._paths: set[str] = set()
        self._open: set[str] = set()  # changed, and not yet closed or renamed into place
        self._lost = False
        self._first = self._last = 0.0
        self._backend: BaseObserver | None = None
        self._watches: dict[str, ObservedWatch] = {}

    def follow(self, folders: dict[str, bool]) -> None:
        """Add folders, each with whether to include those below. OSError: the system's limit."""
        if self._backend is None:
            self._backend = Backend()
            self._backend.start()
        for folder, below in folders.items():
            if folder not in self._watches:
                try:
                    watch = self._backend.schedule(
                        self, folder, recursive=below, event_filter=_KINDS
                    )
                except (FileNotFoundError, NotADirectoryError, PermissionError):
                    continue  # the folder above it is watched
                self._watches[folder] = watch

    def close(self) -> None:
        """A watch dies silently with its folder, so after folders change, all start afresh."""
        if self._backend:
            self._backend.stop()
            self._backend.join()
        self._backend, self._watches = None, {}

    def delay(self) -> float | None:
        """Seconds until `take` should be called, or None if nothing has happened."""
        with self._lock:
            if not (self._paths or self._lost):
                return None
            due = min(self._last + _QUIET, self._first + _LONGEST_WAIT)
            return max(0, due - time.monotonic()) if self._open or self._lost else 0

    def take(self) -> tuple[set[str], bool]:
        """The paths that were touched, and whether events were lost."""
        with self._lock:
            taken = self._paths, self._lost
            self._paths, self._open, self._lost = set(), set(), False
            return taken

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        lost = isinstance(event, events.EventsLostEvent)
        source, target = os.fsdecode(event.src_path), os.fsdecode(event.dest_path)
        paths = [
            path for path in (source, target) if path and self._matters(path, event.is_directory)
        ]
        if not (paths or lost):
            return
        with self._lock:
            self._last = time.monotonic()
            if not (self._paths or self._lost):
                self._first = self._last
            self._lost |= lost
            self._paths.update(paths)
            if not isinstance(event, events.FileAttribEvent):
                self._open.update(paths)
            if isinstance(event, events.FileClosedEvent | events.FileMovedEvent):
                self._open.discard(target or source)
        self._wake()
