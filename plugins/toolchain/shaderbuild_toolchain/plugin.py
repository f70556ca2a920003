"""Installs Microsoft's releases of DXC against pinned checksums."""

from collections.abc import Callable, Iterable

from shaderbuild.hooks import hook


@hook
def shaderbuild_commands() -> Iterable[Callable[..., None]]:
    from shaderbuild_toolchain.command import toolchain

    return [toolchain]
