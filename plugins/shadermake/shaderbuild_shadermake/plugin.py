"""Stands in for ShaderMake: its flags, its config files, its output names."""

from collections.abc import Callable, Iterable

import typer

from shaderbuild.commands import common
from shaderbuild.hooks import hook


@hook
def shaderbuild_commands() -> Iterable[Callable[..., None]]:
    return [shadermake]


@common.parses_for_itself
def shadermake(context: typer.Context) -> None:
    """Build from a ShaderMake config file, with ShaderMake's flags."""
    from shaderbuild_shadermake.command import run

    run(context.args)
