"""Starts worker processes. It imports little, so that the first can start before we have."""

import os
import subprocess
import sys
import time

from shaderbuild import allocator

# Ctrl-C reaches the whole process group, and is the coordinator's to handle.
_CODE = "import signal; signal.signal(2, signal.SIG_IGN); import shaderbuild.worker as w; w.main()"
_MOST_SPARES = 4
_SPARE_SECONDS = 2  # later, the code that they have imported may be out of date
_STARTED = time.monotonic()
_spares: list["subprocess.Popen[bytes]"] = []


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def start_spares() -> None:
    """They load Python on other cores while we read the manifest."""
    _spares.extend(_start() for _ in range(min(cores() - 1, _MOST_SPARES)))


def stop_spares() -> None:
    """They would end by themselves, but until then keep our caller's pipe open."""
    while _spares:
        with _spares.pop() as spare:
            spare.kill()


def take() -> "subprocess.Popen[bytes]":
    if time.monotonic() - _STARTED > _SPARE_SECONDS:
        stop_spares()
    return _spares.pop(0) if _spares else _start()


def _start() -> "subprocess.Popen[bytes]":
    # -P keeps the project's own folders from shadowing our modules.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _CODE],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=allocator.environment() | os.environ,
    )
