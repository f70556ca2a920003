"""Puts the core's and the plugins' commands together."""

import gc
import sys

import typer

from shaderbuild.commands import build, cache, common, explain, info
from shaderbuild.errors import UsageError
from shaderbuild.plugins import Plugins


def application() -> typer.Typer:
    app = typer.Typer(
        help="Builds HLSL shaders to DXIL and SPIR-V, and rebuilds only what a change affects.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    plugins = Plugins()
    flags = [option for option in plugins.collect("options") if option.flag]
    app.command()(common.with_flags(build.build, flags))
    for command in (explain.explain, *plugins.collect("commands"), info.doctor, info.plugins):
        app.command()(command)
    app.add_typer(cache.app, name="cache")
    return app


def run() -> None:
    # A build makes many objects and few cycles.
    gc.set_threshold(200_000, 20, 100)
    try:
        application()(prog_name="shaderbuild")
    except UsageError as error:
        common.fail(str(error), 2)
    except OSError as error:
        common.fail(str(error), 1)
    except KeyboardInterrupt:
        sys.exit(130)
