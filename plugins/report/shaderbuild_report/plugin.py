"""Writes a page about a build."""

from collections.abc import Callable, Iterable

from shaderbuild.hooks import hook


@hook
def shaderbuild_commands() -> Iterable[Callable[..., None]]:
    from shaderbuild_report.command import report

    return [report]
