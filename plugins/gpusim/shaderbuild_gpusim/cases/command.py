"""`shaderbuild test`."""

from typing import Annotated

import typer

from shaderbuild.commands import common


def test(
    folder: common.Folder = ".",
    case: Annotated[
        list[str] | None,
        typer.Option("--case", "-k", metavar="GLOB", help="Only cases whose names hold this"),
    ] = None,
    cases: Annotated[
        str | None, typer.Option(metavar="GLOB", help="These case files, in place of all")
    ] = None,
    auto: Annotated[
        bool, typer.Option("--auto", help="Make up inputs for every compute shader instead")
    ] = False,
    update: Annotated[
        bool, typer.Option("--update", help="Accept the images that differ or are missing")
    ] = False,
    junit: Annotated[str | None, typer.Option(metavar="FILE", help="Write JUnit XML")] = None,
    jobs: common.Jobs = None,
    target: common.Targets = None,
    config: common.Config = None,
    only: common.Only = None,
    json: common.Json = False,
) -> None:
    """Run the simulation cases, and list them."""
    from shaderbuild_gpusim.cases import testing

    settings = common.settings(config, target, only, jobs, cases=cases)
    raise typer.Exit(testing.run(folder, settings, case or [], auto, junit, json, update))
