"""`shaderbuild doctor` and `shaderbuild plugins`."""

import importlib.metadata
import os
import platform
import sys

from shaderbuild import allocator, disk
from shaderbuild.commands import common
from shaderbuild.files import Files
from shaderbuild.project import MANIFEST, Project, Settings


def _project(folder: str) -> Project:
    """These commands also work where there is no manifest."""
    files = Files(os.path.realpath(folder))
    return Project(files, Settings(manifest=None if files.exists(MANIFEST) else ""))


def doctor(folder: common.Folder = ".") -> None:
    """Show which compiler is used, where it comes from and what it lacks."""
    project = _project(folder)
    version = importlib.metadata.version("shaderbuild")
    print(f"{'shaderbuild':12} {version} on Python {platform.python_version()}")
    print(f"{'cache':12} {disk.cache_folder()}")
    if sys.platform == "linux":
        hint = "the C library's: with mimalloc installed, large shaders compile a quarter faster"
        print(f"{'allocator':12} {allocator.mimalloc() or hint}")
    for topic, text in project.plugins.collect("doctor", project=project):
        print(f"{topic:12} {text}")


def plugins(folder: common.Folder = ".") -> None:
    """List the plugins and the hooks that they implement."""
    loaded = _project(folder).plugins
    for name, module in loaded.modules.items():
        about = (module.__doc__ or "").strip().partition("\n")[0]
        print(f"{name}: {about}\n  hooks: {', '.join(loaded.hooks_of(name))}\n  {module.__file__}")
