"""Progress: a bar on a terminal, a plain line now and then elsewhere."""

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

_BAR_AFTER = 0.3  # seconds: shorter builds are over before rich is imported
_LINE_EVERY = 2.0


class Progress:
    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty()
        self._next = time.monotonic() + (_BAR_AFTER if self._terminal else _LINE_EVERY)
        self._bar: rich.progress.Progress | None = None
        self._warned = False

    def __call__(self, done: int, total: int) -> None:
        if (now := time.monotonic()) < self._next:
            return
        if self._terminal:
            self._next = now + 0.1
            bar = self._bar = self._bar or _start_bar()
            bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)
        else:
            self._next = now + _LINE_EVERY
            print(f"[{done}/{total}] building", file=sys.stderr, flush=True)

    def waiting(self) -> None:
        if not self._warned:
            self._warned = True
            print("waiting for another build of this output folder", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


def _start_bar() -> "rich.progress.Progress":
    from rich import console, progress

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    errors = console.Console(stderr=True)
    bar = progress.Progress(
        "building", *columns, console=errors, transient=True, auto_refresh=False
    )
    bar.add_task("")
    bar.start()
    return bar
