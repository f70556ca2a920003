"""`shaderbuild report`. Every build loads this file, so it imports the rest when it runs."""

from typing import Annotated

import typer

from shaderbuild.commands import common


def report(
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The page")],
    folder: common.Folder = ".",
    jobs: common.Jobs = None,
    target: common.Targets = None,
    config: common.Config = None,
    only: common.Only = None,
) -> None:
    """Build, and write one HTML page about the build, its shaders and its cases."""
    from shaderbuild_report import page

    raise typer.Exit(page.run(folder, common.settings(config, target, only, jobs), output))
