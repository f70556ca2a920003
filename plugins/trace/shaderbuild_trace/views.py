"""The three things that `shaderbuild trace` can show."""

import re
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from shaderbuild.commands import common
from shaderbuild.errors import UsageError
from shaderbuild.project import Settings
from shaderbuild_gpusim.api import BindingError
from shaderbuild_trace import accesses, follow, parting, text
from shaderbuild_trace.choice import Choice
from shaderbuild_trace.subject import Subject, Untraceable, opened

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Output(NamedTuple):
    data: dict[str, object]
    lines: list[str]
    status: int = 0


View = Callable[[Subject, Choice], Output]


def pick(choice: Choice, compare: bool, tracks: bool) -> View:
    if compare and tracks:
        raise UsageError("give --compare or --accesses, not both")
    if (compare or tracks) and choice.narrowed:
        raise UsageError("--lines and --instructions go with neither --compare nor --accesses")
    if tracks and choice.thread:
        raise UsageError("--accesses covers every thread: leave out --thread")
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
        with opened(folder, settings, case, defines) as subject:
            output = view(subject, choice)
    except BindingError as error:
        raise UsageError(f"case `{case}`: {error}") from None
    except Untraceable as error:
        common.fail(str(error), 1)
    if json:
        whole = {"case": subject.case.name, "variant": subject.variant, **output.data}
        sys.stdout.buffer.write(msgspec.json.encode(whole) + b"\n")
    else:
        title = f"case `{subject.case.name}`" + f" [{subject.variant}]" * bool(subject.variant)
        # Text from a shader must not drive the terminal.
        print(_CONTROL.sub("?", "\n".join([title, *output.lines])))
    return output.status


def _traces(subject: Subject, choice: Choice) -> Output:
    found = [follow.trace(subject, shader, choice) for shader in subject.shaders]
    return Output({"traces": found}, [line for each in found for line in ("", *text.trace(each))])


def _comparison(subject: Subject, choice: Choice) -> Output:
    found = parting.comparison(subject, choice)
    status = int(bool(found.mismatches or found.parting))
    return Output(msgspec.structs.asdict(found), list(text.comparison(found)), status)


def _accesses(subject: Subject, choice: Choice) -> Output:
    found = [accesses.accesses(subject, shader, choice.wave_size) for shader in subject.shaders]
    return Output({"accesses": found}, [line for each in found for line in text.accesses(each)])
