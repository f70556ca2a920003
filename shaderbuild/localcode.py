"""Turns a project's plugin files into modules, alike in the coordinator and in workers."""

import os
import sys
from types import ModuleType

from shaderbuild.errors import UsageError

PREFIX = "shaderbuild_local_"


def load(texts: dict[str, bytes]) -> dict[str, ModuleType]:
    """It runs the very bytes that were hashed, where an import would read the file again."""
    modules = {}
    for path, text in texts.items():
        name = os.path.basename(path).partition(".")[0]
        if name in modules:
            raise UsageError(f"{path}: two plugin files are named `{name}`: rename one")
        module = modules[name] = ModuleType(PREFIX + name.replace("-", "_"))
        module.__file__ = path
        sys.modules[module.__name__] = module
        try:
            exec(compile(text, path, "exec"), module.__dict__)
        except Exception as error:
            import traceback

            trace = traceback.format_exception(error)
            raise UsageError(f"{path}: the plugin does not load:\n{''.join(trace[2:])}") from None
    return modules
