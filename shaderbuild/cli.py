"""Finds the command that was asked for, and imports no other."""

import inspect
import os
import sys
from collections.abc import Callable

from shaderbuild.api import Option
from shaderbuild.commands import BUILDING, printing
from shaderbuild.errors import UsageError
from shaderbuild.files import Files, resolve
from shaderbuild.plugins import Plugins, loaded
from shaderbuild.project import MANIFEST, Project, Settings

# As `module:name` in `commands`, in the order of --help.
_OWN = "build:build watch:watch explain:explain build:outputs info:doctor info:plugins cache:cache"


def run() -> None:
    try:
        _run(sys.argv[1:])
    except UsageError as error:
        printing.fail(str(error), 2)
    except OSError as error:
        printing.fail(str(error), 1)
    except KeyboardInterrupt:
        sys.exit(130)


def _run(words: list[str]) -> None:
    name, *rest = words or [""]
    plugins = loaded({})
    # A project's plugin files run only for a command or a flag that nothing installed has.
    if name and not name.startswith("-") and not _understands(plugins, name, rest):
        folders = (each for each in (*rest, ".") if os.path.isfile(os.path.join(each, MANIFEST)))
        if folder := next(folders, None):
            plugins = Project(Files(os.path.realpath(folder)), Settings()).plugins
    known = _commands(plugins)
    commands = {each: _load(known[each]) for each in ([name] if name in known else known)}
    if hasattr(commands.get(name), "parses_for_itself"):
        commands[name](rest)
    else:
        from shaderbuild.commands.application import application

        application(commands, _flags(plugins))(prog_name="shaderbuild")


def _commands(plugins: Plugins) -> dict[str, str | Callable[..., None]]:
    found = [f"shaderbuild.commands.{each}" for each in _OWN.split()] + plugins.collect("commands")
    names = (each.rpartition(":")[2] if isinstance(each, str) else each.__name__ for each in found)
    return {name.lower().replace("_", "-"): each for name, each in zip(names, found, strict=True)}


def _load(command: str | Callable[..., None]) -> Callable[..., object]:
    return resolve(command) if isinstance(command, str) else command


def _flags(plugins: Plugins) -> list[Option]:
    return [option for option in plugins.collect("options") if option.flag]


def _understands(plugins: Plugins, name: str, words: list[str]) -> bool:
    if not (command := _commands(plugins).get(name)):
        return False
    if name not in BUILDING:
        return True
    own = inspect.signature(_load(command)).parameters
    flags = (word[2:].partition("=")[0] for word in words if word.startswith("--"))
    names = {flag.removeprefix("no-").replace("-", "_") for flag in flags}
    return names <= {"help", *own, *(option.name for option in _flags(plugins))}
