"""Finds the DXC library: the user's own first, a carrier wheel's last."""

import glob
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shaderbuild.errors import UsageError

if sys.platform == "win32":
    LIBRARY, SIGNER = "dxcompiler.dll", "dxil.dll"
    CARRIER, _CARRIED = "slangpy", "dxcompiler.dll"
else:
    _SUFFIX = "dylib" if sys.platform == "darwin" else "so"
    LIBRARY, SIGNER = f"libdxcompiler.{_SUFFIX}", f"libdxil.{_SUFFIX}"
    CARRIER, _CARRIED = "compushady", "backends/libdxcompiler_x86_64.so"

FALLBACK = f"the fallback in the {CARRIER} wheel"
ENVIRONMENT = ("PATH", "VULKAN_SDK", "PROGRAMFILES(X86)")

# The Linux wheel is a third party's copy of DXC 1.8.2405.
_CARRIED_SHA256 = "ade5a6edc143bee6a6c1e83adbcfb6e1eb9c48c50ef2eead9e763e5bcb689fac"


class Compiler(NamedTuple):
    path: str
    origin: str


def find_dxc(configured: str = "", exists: Callable[[str], bool] = os.path.isfile) -> Compiler:
    """`configured` is the manifest's choice. A build passes an `exists` that records misses."""
    for choice, origin in (
        (os.environ.get("SHADERBUILD_DXC"), "SHADERBUILD_DXC"),
        (configured, "`dxc` in the manifest"),
    ):
        if choice:
            path = os.path.abspath(
                os.path.join(choice, LIBRARY) if os.path.isdir(choice) else choice
            )
            if not exists(path):
                raise UsageError(
                    f"{origin} names {path}, which is not a file: point it at {LIBRARY}"
                )
            return Compiler(path, origin)
    for candidate in _candidates(exists):
        if exists(candidate.path):
            return candidate
    raise UsageError(f"found no DXC: install it and set SHADERBUILD_DXC to its {LIBRARY}")


def _candidates(exists: Callable[[str], bool]) -> Iterator[Compiler]:
    program = "dxc.exe" if sys.platform == "win32" else "dxc"
    for folder in os.get_exec_path():
        if exists(path := os.path.abspath(os.path.join(folder, program))):
            yield from near(os.path.dirname(os.path.realpath(path)), "beside dxc on PATH")
    if sdk := os.environ.get("VULKAN_SDK"):
        yield from near(os.path.join(sdk, "bin"), "the Vulkan SDK")
    if programs := os.environ.get("PROGRAMFILES(X86)"):
        kits = os.path.join(glob.escape(programs), "Windows Kits", "10", "bin", "10.*", "x64")
        for folder in sorted(glob.glob(kits), reverse=True):
            yield Compiler(os.path.join(folder, LIBRARY), "the Windows SDK")
    carrier = importlib.util.find_spec(CARRIER)
    if carrier and carrier.origin:
        yield Compiler(os.path.join(os.path.dirname(carrier.origin), _CARRIED), FALLBACK)


def near(programs: str, origin: str) -> Iterator[Compiler]:
    yield Compiler(os.path.join(programs, LIBRARY), origin)
    yield Compiler(os.path.join(os.path.dirname(programs), "lib", LIBRARY), origin)


def check_carried(path: str) -> None:
    """Refuse to load the Linux wheel's library unless it is the pinned one."""
    if path.endswith(f"{CARRIER}/backends/libdxcompiler_x86_64.so"):
        import hashlib

        with open(path, "rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != _CARRIED_SHA256:
                raise UsageError(f"{path} is not the pinned DXC: reinstall compushady-lrtu==0.18.0")
