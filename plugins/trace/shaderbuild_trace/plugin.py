"""Follows a simulation case through its source."""

from collections.abc import Callable, Iterable

from shaderbuild.hooks import hook


@hook
def shaderbuild_commands() -> Iterable[Callable[..., None]]:
    from shaderbuild_trace.command import trace

    return [trace]
