"""Starts worker processes. It imports little, so that the first can start before we have."""

import os
import subprocess
import sys

# Compilers churn through memory. Keeping it, in huge pages, saves 5% of a long compile.
_ALLOCATOR = ":".join(
    f"glibc.malloc.{name}" for name in ("hugetlb=1", "top_pad=8388608", "trim_threshold=134217728")
)
_spares: list["subprocess.Popen[bytes]"] = []


def start_spare() -> None:
    """It loads Python on another core while we read the manifest. Unused, it ends with us."""
    _spares.append(take())


def take() -> "subprocess.Popen[bytes]":
    if _spares:
        return _spares.pop()
    # Ctrl-C reaches the whole process group, and is the coordinator's to handle.
    code = (
        "import signal; signal.signal(2, signal.SIG_IGN); import shaderbuild.worker as w; w.main()"
    )
    # -P keeps the project's own folders from shadowing our modules.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"GLIBC_TUNABLES": _ALLOCATOR, **os.environ},
    )
