"""Output formats for engines: C headers, NVSP blobs and packs."""

import os
from collections.abc import Callable, Iterable, Sequence

from shaderbuild.api import Artifact, Group, Option
from shaderbuild.hooks import hook
from shaderbuild.project import Project

_FORMATS = {
    "header": "The name of a C header that holds the binary",
    "blob": "The name of an NVSP blob that holds the binary",
    "blob_header": "The name of a C header that holds such a blob",
    "pack": "The name of a pack that holds the binary",
}


@hook
def shaderbuild_options() -> Iterable[Option]:
    return (
        *(Option(key, str, "", about) for key, about in _FORMATS.items()),
        Option("symbol", str, "g_{stem}_{entry}{variant}_{target}", "The array in `header`"),
        Option("blob_symbol", str, "g_{stem}_{entry}_{target}", "The array in `blob_header`"),
        Option("symbol_type", str, "unsigned char", "The type of those arrays' elements"),
        Option("pack_alignment", int, 16, "Of each binary in a pack, in bytes", project_wide=True),
    )


@hook
def shaderbuild_groups(project: Project, artifacts: Sequence[Artifact]) -> Iterable[Group]:
    shaders = {artifact.shader for artifact in artifacts}
    if not any(shader.options[key] for shader in shaders for key in _FORMATS):
        return ()
    from shaderbuild_packaging.plan import groups

    return groups(project, artifacts)


@hook
def shaderbuild_commands() -> Iterable[Callable[..., None]]:
    return [sdk]


def sdk() -> None:
    """Print the folder with the CMake module and the pack's C reader."""
    print(os.path.join(os.path.dirname(__file__), "sdk").replace("\\", "/"))
