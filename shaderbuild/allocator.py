"""How workers get memory on Linux. DXC's optimisers spend up to a third of their time on that."""

import functools
import os
import sys

# Keep freed memory, in huge pages, and merge small blocks as they are freed.
_GLIBC = {
    "hugetlb": 1,
    "top_pad": 8 << 20,
    "trim_threshold": 1 << 27,
    "mmap_threshold": 16 << 20,
    "mxfast": 0,
}


def environment() -> dict[str, str]:
    """A worker's, where the user has not set these variables."""
    tunables = ":".join(f"glibc.malloc.{name}={value}" for name, value in _GLIBC.items())
    found = {"GLIBC_TUNABLES": tunables}
    if library := mimalloc():
        found |= {"LD_PRELOAD": library, "MIMALLOC_LARGE_OS_PAGES": "1"}
    return found


def spare_children() -> None:
    """A stage's tools may be built for another C library."""
    if os.environ.get("LD_PRELOAD", "") == mimalloc():
        del os.environ["LD_PRELOAD"]


@functools.cache
def mimalloc() -> str | None:
    """The system's, as no wheel ships it."""
    if sys.platform != "linux":
        return None
    folders = (f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64")
    paths = (f"{folder}/libmimalloc.so.{version}" for folder in folders for version in (2, 3))
    return next(filter(os.path.exists, paths), None)
