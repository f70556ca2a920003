"""`shaderbuild shadermake`: builds a converted manifest that is never written down."""

import os
import re
import sys
import textwrap

from shaderbuild import disk
from shaderbuild.commands import building, parses_for_itself
from shaderbuild.commands.reports import Reports
from shaderbuild.errors import UsageError
from shaderbuild.files import Files
from shaderbuild.project import MANIFEST, Settings
from shaderbuild_frontend_hlsl import locate
from shaderbuild_shadermake.convert import convert
from shaderbuild_shadermake.invocation import FORMATS, KNOWN, Invocation
from shaderbuild_shadermake.words import Flags

_USAGE = """\
Usage: shaderbuild shadermake -p DXIL|SPIRV -c CONFIG -o DIR -b|--header|-B|-H [FLAG]...

Builds from a ShaderMake config file. These flags are as in ShaderMake, but for --json and
--diagnostics, which are as in `shaderbuild build`:
"""


@parses_for_itself
def shadermake(words: list[str]) -> None:
    """Build from a ShaderMake config file, with ShaderMake's flags."""
    flags = Flags(words, KNOWN, "shadermake")
    if "help" in flags or not words:
        names = (f"--{name}" for name in KNOWN if not name.startswith("slang"))
        print(_USAGE, textwrap.fill(" ".join(names), 96), sep="\n")
        return
    root = os.path.dirname(flags.last("config").replace("\\", "/")) or "."
    files = Files(os.path.realpath(root))
    invocation = Invocation(flags, files)
    if not flags.last("out"):
        raise UsageError("shadermake: --out is required")
    manifest, places = convert([invocation])
    out = os.path.abspath(flags.last("out"))
    manifest["project"] |= {"out": out, "dxc": _library(flags.last("compiler"), files)}
    if invocation.target == "dxil":
        # DXC's validator has made the checks that reflection allows on DXIL alone.
        manifest["project"]["reflect"] = False
    else:
        manifest["project"].setdefault("publish", {})["reflection"] = False
    if "verbose" in flags:
        import tomli_w

        print(tomli_w.dumps(manifest), file=sys.stderr)
    jobs = 1 if "serial" in flags else None
    # Simulation cases in the tree are written for its own manifest, not for this one.
    overrides = {"validate": False}
    settings = Settings(
        jobs=jobs,
        overrides=overrides,
        manifest=manifest,
        index=_index(flags, out),
        missing_sources=True,
    )
    style = flags.matching("diagnostics", "gcc", "gcc|msvc", "gcc or msvc")
    try:
        building.run(root, settings, Reports(json="json" in flags, style=style), also_read=files)
    except UsageError as error:
        table = rf"{MANIFEST}: \[\[shader\]\] (\d+)"
        message = re.sub(table, lambda found: places[int(found[1]) - 1], str(error))
        raise UsageError(message.replace(MANIFEST, "shadermake")) from None


def _library(program: str, files: Files) -> str:
    """The compiler library that belongs to `--compiler`, or "" for our usual one."""
    name = os.path.basename(program).lower().removesuffix(".exe")
    if name in ("fxc", "slangc"):
        raise UsageError(f"shadermake: --compiler {name} is not supported: give the path of dxc")
    if not program or os.environ.get("SHADERBUILD_DXC"):
        return ""
    if "dxcompiler" in name:
        return os.path.abspath(program)
    files.exists(os.path.abspath(program))  # so that a link that is pointed elsewhere is noticed
    for folder in (os.path.dirname(os.path.realpath(program)), os.path.dirname(program)):
        for candidate in locate.near(os.path.abspath(folder), "--compiler"):
            if files.exists(candidate.path):
                return candidate.path
    print(
        f"warning: no {locate.LIBRARY} beside {program}: using the DXC that `doctor` shows",
        file=sys.stderr,
    )
    return ""


def _index(flags: Flags, out: str) -> str:
    """Platforms, formats and configs may share a folder, so each lists its own files."""
    config = os.path.abspath(flags.last("config"))
    if os.path.splitdrive(config)[0] == os.path.splitdrive(out)[0]:
        config = os.path.relpath(config, out)
    chosen = [name for name in FORMATS if name in flags]
    identity = ascii((config, flags.last("platform"), flags.last("outputExt"), chosen))
    return f".shaderbuild-{disk.digest(identity.encode()).hex()[:12]}.json"
