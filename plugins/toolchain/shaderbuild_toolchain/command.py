"""`shaderbuild toolchain`."""

import os
from typing import Annotated

import typer

from shaderbuild.errors import UsageError
from shaderbuild.files import Files
from shaderbuild.project import MANIFEST, Project, Settings
from shaderbuild_frontend_hlsl import locate


def toolchain(
    action: Annotated[str, typer.Argument(metavar="[install|list]")] = "list",
    version: Annotated[
        str, typer.Argument(metavar="[VERSION]", help="If unset, the manifest's or the newest")
    ] = "",
    archive: Annotated[str, typer.Option(metavar="FILE|URL", help="Install from this")] = "",
    sha512: Annotated[str, typer.Option(metavar="HEX", help="In place of the pinned one")] = "",
    mirror: Annotated[str, typer.Option(metavar="URL", help="Holds vVERSION/ARCHIVE")] = "",
) -> None:
    """Install or list Microsoft's releases of DXC."""
    from shaderbuild_toolchain.install import install
    from shaderbuild_toolchain.releases import RELEASES

    if action == "list":
        installed = locate.installed()
        for name in dict.fromkeys([*installed, *RELEASES]):
            print(f"{name:12} {installed.get(name, 'not installed')}")
    elif action == "install":
        if not version and os.path.isfile(MANIFEST):
            version = Project(Files(os.getcwd()), Settings()).options["dxc_version"]
        print("installed DXC {} in {}".format(*install(version, archive, sha512, mirror)))
    else:
        raise UsageError(f"toolchain: unknown action `{action}`: use install or list")
