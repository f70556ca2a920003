"""Puts the core's and the plugins' commands together."""

import inspect
import os
import sys
from collections.abc import Callable

import typer
from typer.main import get_command_name

from shaderbuild.commands import build, cache, common, explain, info, watch
from shaderbuild.errors import UsageError
from shaderbuild.files import Files
from shaderbuild.plugins import Plugins
from shaderbuild.project import MANIFEST, Project, Settings

_BUILDING = (build.build, watch.watch)  # the commands that take the plugins' flags


def application(plugins: Plugins) -> typer.Typer:
    app = typer.Typer(
        help="Builds HLSL shaders to DXIL and SPIR-V, and rebuilds only what a change affects.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    flags = [option for option in plugins.collect("options") if option.flag]
    for building in _BUILDING:
        app.command()(common.with_flags(building, flags))
    commands: list[Callable[..., None]] = [explain.explain, build.outputs]
    commands += [*plugins.collect("commands"), info.doctor, info.plugins]
    for command in commands:
        app.command(context_settings=getattr(command, "context_settings", None))(command)
    app.add_typer(cache.app, name="cache")
    return app


def _application_for(words: list[str]) -> typer.Typer:
    """A project's plugin files run only for a command or a flag that nothing installed has."""
    app = application(Plugins())
    if not words or words[0].startswith("-") or _understands(app, words):
        return app
    for folder in (*words[1:], "."):
        if os.path.isfile(os.path.join(folder, MANIFEST)):
            return application(Project(Files(os.path.realpath(folder)), Settings()).plugins)
    return app


def _understands(app: typer.Typer, words: list[str]) -> bool:
    for function in filter(None, (command.callback for command in app.registered_commands)):
        if get_command_name(function.__name__) == words[0]:
            known = {"help", *inspect.signature(function).parameters}
            flags = (word[2:].partition("=")[0] for word in words if word.startswith("--"))
            names = {flag.removeprefix("no-").replace("-", "_") for flag in flags}
            return function not in _BUILDING or names <= known
    return any(group.name == words[0] for group in app.registered_groups)


def run() -> None:
    try:
        _application_for(sys.argv[1:])(prog_name="shaderbuild")
    except UsageError as error:
        common.fail(str(error), 2)
    except OSError as error:
        common.fail(str(error), 1)
    except KeyboardInterrupt:
        sys.exit(130)
