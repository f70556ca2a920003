"""Loads plugins from entry points and from the files that a manifest names."""

import functools
import importlib.metadata
from types import ModuleType
from typing import Any

import pluggy

from shaderbuild import hooks, localcode
from shaderbuild.errors import UsageError


@functools.cache
def installed() -> dict[str, ModuleType]:
    modules = {}
    for point in sorted(importlib.metadata.entry_points(group="shaderbuild"), key=lambda p: p.name):
        try:
            modules[point.name] = point.load()
        except Exception as error:
            raise UsageError(f"plugin `{point.name}` does not load: {error!r}") from error
    return modules


class Plugins:
    """`local` holds the text of each plugin file, by its absolute path."""

    def __init__(self, local: dict[str, bytes] | None = None) -> None:
        self.local = local or {}
        self.modules = installed() | localcode.load(self.local)
        self._manager = pluggy.PluginManager("shaderbuild")
        self._manager.add_hookspecs(hooks)
        try:
            for name, module in self.modules.items():
                self._manager.register(module, name)
            self._manager.check_pending()
        except pluggy.PluginValidationError as error:
            raise UsageError(str(error)) from None

    def collect(self, hook: str, **arguments: Any) -> list[Any]:
        """Everything that the plugins give for a hook, in the order they were loaded."""
        answers = getattr(self._manager.hook, f"shaderbuild_{hook}")(**arguments)
        return [item for answer in reversed(answers) for item in answer]

    def hooks_of(self, name: str) -> list[str]:
        callers = self._manager.get_hookcallers(self.modules[name]) or []
        return [caller.name.removeprefix("shaderbuild_") for caller in callers]
