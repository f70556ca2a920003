"""Arguments and output that commands share. Plugins' commands may use them too."""

import enum
import inspect
import os
import sys
from collections.abc import Callable, Iterable
from typing import Annotated, Any, NoReturn

import typer

from shaderbuild.api import Option
from shaderbuild.project import MANIFEST, Settings
from shaderbuild.summary import Summary, failure, render, render_msvc

Folder = Annotated[str, typer.Argument(metavar="[DIR]", help=f"The folder with {MANIFEST}")]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="Workers; one a core if unset")
]
Targets = Annotated[list[str] | None, typer.Option("--target", help="Only this target")]
Config = Annotated[str | None, typer.Option(help="A named config of the manifest")]
Only = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Only these sources")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON")]


class Style(enum.StrEnum):
    gcc = "gcc"
    msvc = "msvc"


Diagnostics = Annotated[Style, typer.Option(help="The form of errors and warnings")]


def settings(
    config: str | None = None,
    targets: list[str] | None = None,
    only: list[str] | None = None,
    jobs: int | None = None,
    **flags: Any,
) -> Settings:
    overrides = {name: value for name, value in flags.items() if value is not None}
    return Settings(config, tuple(targets or ()), tuple(only or ()), jobs, overrides)


def with_flags(command: Callable[..., None], flags: Iterable[Option]) -> Callable[..., None]:
    """Show typer the plugins' flags in place of the command's `**flags`."""
    known = inspect.signature(command).parameters.values()
    own = [each for each in known if each.kind == each.POSITIONAL_OR_KEYWORD]
    added = [
        inspect.Parameter(
            flag.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=typer.Option(None, help=flag.help, show_default=False),
            annotation=flag.type | None,
        )
        for flag in flags
    ]
    command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    return command


def parses_for_itself(command: Callable[[typer.Context], None]) -> Callable[..., None]:
    """Marks a command that finds its words, `--help` too, in its context's `args`."""
    context = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}
    command.context_settings = context  # type: ignore[attr-defined]
    return command


def report(summary: Summary, root: str, json: bool, style: str = "gcc") -> tuple[str, str]:
    """The text for standard output and for standard error."""
    if json:
        return summary.json() + "\n", ""
    colour = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
    findings = (
        render_msvc(finding, root) if style == "msvc" else render(finding, root, colour)
        for finding in summary.diagnostics
    )
    return summary.lists() + summary.line() + "\n", "".join(f"{text}\n" for text in findings)


def fail(message: str, status: int) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    if "--json" in sys.argv:
        print(failure(message).json())
    sys.exit(status)
