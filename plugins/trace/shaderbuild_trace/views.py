"""The things that `shaderbuild trace` can show."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.msgpack import decode

from shaderbuild.commands import printing
from shaderbuild.commands.reports import write
from shaderbuild.errors import UsageError
from shaderbuild.project import Settings
from shaderbuild_trace import accesses, follow, locate, meshes, parting, text
from shaderbuild_trace.choice import Choice
from shaderbuild_trace.opening import opened
from shaderbuild_trace.running import Runner
from shaderbuild_trace.subject import Untraceable

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Output(NamedTuple):
    data: dict[str, object]
    lines: list[str]
    status: int = 0


View = Callable[[Runner, Choice], Output]


def pick(choice: Choice, compare: bool, tracks: bool, mesh: str | None) -> View:
    views = {"--compare": compare, "--accesses": tracks, "--mesh": mesh is not None}
    flag, *others = [name for name, given in views.items() if given] or [""]
    if others:
        raise UsageError(f"give {flag} or {others[0]}, not both")
    if flag and choice.narrowed:
        raise UsageError(f"--lines and --instructions do not go with {flag}")
    if flag and not compare and choice.invocation:
        raise UsageError(f"{flag} covers every invocation: do not name one")
    if mesh is not None:
        if os.path.isdir(path := os.path.abspath(mesh)):
            raise UsageError(f"--mesh needs a file, but {path} is a folder")
        return partial(_mesh, path)
    return _comparison if compare else _accesses if tracks else _traces


def show(
    view: View,
    folder: str,
    settings: Settings,
    case: str,
    defines: Sequence[str],
    choice: Choice,
    json: bool,
) -> int:
    try:
        with opened(folder, settings, case, defines) as (session, chosen):
            output = view(Runner(session, chosen, "shaderbuild_trace.stages"), choice)
    except Untraceable as error:
        printing.fail(str(error), 1)
    if json:
        whole = {"case": chosen.name, "variant": chosen.variant, **output.data}
        sys.stdout.buffer.write(msgspec.json.encode(whole) + b"\n")
    else:
        title = f"case `{chosen.name}`" + f" [{chosen.variant}]" * bool(chosen.variant)
        # Text from a shader must not drive the terminal.
        print(_CONTROL.sub("?", "\n".join([title, *output.lines])))
    return output.status


def _traces(runner: Runner, choice: Choice) -> Output:
    wanted = locate.staged(runner.stages, choice.invocation)
    options = {"invocation": wanted, "wave_size": choice.wave_size}
    whole = runner.run("trace", options, [[each] for each in runner.targets], [wanted.stage])
    found = [follow.narrowed(decode(each, type=follow.Trace), choice) for each in whole]
    return Output({"traces": found}, [line for each in found for line in ("", *text.trace(each))])


def _comparison(runner: Runner, choice: Choice) -> Output:
    if len(runner.targets) != 2:
        raise UsageError("--compare needs a case that is built for both dxil and spirv")
    options = {"invocation": choice.invocation, "wave_size": choice.wave_size}
    (answer,) = runner.run("compare", options, [runner.targets], runner.stages)
    found = decode(answer, type=parting.Comparison)
    status = int(bool(found.mismatches or found.parting))
    return Output(msgspec.structs.asdict(found), list(text.comparison(found)), status)


def _accesses(runner: Runner, choice: Choice) -> Output:
    answers = runner.run("track", {"wave_size": choice.wave_size}, [[t] for t in runner.targets])
    found = [decode(each, type=accesses.Accesses) for each in answers]
    return Output({"accesses": found}, [line for each in found for line in text.accesses(each)])


def _mesh(path: str, runner: Runner, choice: Choice) -> Output:
    target = runner.targets[0]
    (answer,) = runner.run("capture", {"wave_size": choice.wave_size}, [[target]])
    found = decode(answer, type=list[meshes.Meshlet])
    write(path, "".join(f"{line}\n" for line in meshes.obj(found)).encode())
    lines = [*text.meshlets(found), f"wrote {path} from {target}"]
    return Output({"target": target, "meshlets": found}, lines)
