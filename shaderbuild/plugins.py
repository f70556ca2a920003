"""Loads plugins from entry points and from the files that a manifest names."""

import contextlib
import functools
import pkgutil
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

import pluggy

from shaderbuild import hooks, libraries, localcode
from shaderbuild.api import Group, Option, Stage, Target
from shaderbuild.errors import UsageError

_KINDS: dict[str, type] = {"options": Option, "targets": Target, "stages": Stage, "groups": Group}
_KINDS |= dict.fromkeys(("tables", "variants", "doctor"), tuple)


@functools.cache
def installed() -> dict[str, ModuleType]:
    modules = {}
    for name, module in sorted(libraries.entry_points("shaderbuild").items()):
        try:
            modules[name] = pkgutil.resolve_name(module)
        except Exception as error:
            raise UsageError(f"plugin `{name}` does not load: {error!r}") from error
    return modules


class Plugins:
    """`local` holds the text of each plugin file, by its absolute path."""

    def __init__(self, local: dict[str, bytes]) -> None:
        self.local = local
        self.modules = installed() | localcode.load(self.local)
        self._manager = pluggy.PluginManager("shaderbuild")
        self._manager.add_hookspecs(hooks)
        try:
            for name, module in self.modules.items():
                self._manager.register(module, name)
            self._manager.check_pending()
        except pluggy.PluginValidationError as error:
            raise UsageError(str(error)) from None
        for name, module in self.modules.items():
            for key in vars(module).keys() & vars(hooks).keys():
                if key.startswith("shaderbuild_") and not self._manager.parse_hookimpl_opts(
                    module, key
                ):
                    raise UsageError(
                        f"plugin `{name}`: `{key}` would never run: mark it with @hook"
                    )

    def collect(self, hook: str, **arguments: Any) -> list[Any]:
        """Everything that the plugins give for a hook, in the order they were loaded."""
        with blamed(f"a plugin's `shaderbuild_{hook}`"):
            answers = getattr(self._manager.hook, f"shaderbuild_{hook}")(**arguments)
            if not all(isinstance(answer, Iterable) for answer in answers):
                raise UsageError(f"a plugin's `shaderbuild_{hook}` must return a list")
            items = [item for answer in reversed(answers) for item in answer]
        kind = _KINDS.get(hook, object)
        if odd := [item for item in items if not isinstance(item, kind)]:
            raise UsageError(
                f"a plugin's `shaderbuild_{hook}` gave {odd[0]!r}, which is no {kind.__name__}"
            )
        return items

    def hooks_of(self, name: str) -> list[str]:
        callers = self._manager.get_hookcallers(self.modules[name]) or []
        return [caller.name.removeprefix("shaderbuild_") for caller in callers]


_without_files = functools.cache(lambda: Plugins({}))


def loaded(local: dict[str, bytes]) -> Plugins:
    return Plugins(local) if local else _without_files()


@contextlib.contextmanager
def blamed(culprit: str) -> Iterator[None]:
    """An exception in a plugin's code is a bad project, which `watch` outlives."""
    try:
        yield
    except (UsageError, OSError):
        raise
    except Exception as error:
        import traceback

        frames = traceback.extract_tb(error.__traceback__)[2:]
        own = [each for each in frames if not each.filename.startswith(pluggy.__path__[0])]
        trace = "".join(traceback.format_list(own) + traceback.format_exception_only(error))
        raise UsageError(f"{culprit} failed:\n{trace.rstrip()}") from error
