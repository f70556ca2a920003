"""What the user asked to see."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shaderbuild.errors import UsageError

_ALL = range(1 << 62)


class Invocation(NamedTuple):
    """Without a `stage` it is of the case's first. Coordinates that are left out may be any."""

    stage: str
    at: Mapping[str, int]  # see `Batch.coordinates`

    def __str__(self) -> str:
        at = self.at
        if "vertex" in at:
            return f"vertex {at['vertex']}" + f" of instance {at['instance']}" * bool(
                at["instance"]
            )
        place = ",".join(str(at[axis]) for axis in "xyz" if axis in at)
        extras = {"sample": ", sample", "primitive": " of primitive", "launcher": " launched by"}
        rest = "".join(f"{words} {at[key]}" for key, words in extras.items() if key in at)
        return f"{'pixel' if self.stage == 'pixel' else 'thread'} {place}{rest}"


class Choice(NamedTuple):
    invocation: Invocation | None
    wave_size: int | None
    file: str
    lines: range
    instructions: range
    limit: int

    @property
    def narrowed(self) -> bool:
        return (self.lines, self.instructions) != (_ALL, _ALL)

    def shows(self, file: str, line: int, instruction: int) -> bool:
        in_file = not self.file or f"/{file}".endswith(f"/{self.file}")
        return in_file and line in self.lines and instruction in self.instructions


def parse(
    invocation: Invocation | None,
    wave_size: int | None,
    lines: str | None,
    instructions: str | None,
    limit: int,
) -> Choice:
    file, _, span = (lines or "").replace("\\", "/").rpartition(":")
    return Choice(
        invocation,
        wave_size,
        file,
        _ALL if lines is None else _span("--lines", span),
        _ALL if instructions is None else _span("--instructions", instructions),
        limit,
    )


def invocation(
    thread: str | None,
    launcher: int | None,
    vertex: str | None,
    pixel: str | None,
    primitive: int | None,
) -> Invocation | None:
    if sum(each is not None for each in (thread, vertex, pixel)) > 1:
        raise UsageError("give one of --thread, --vertex and --pixel")
    if (launcher is not None and thread is None) or (primitive is not None and pixel is None):
        raise UsageError("--launched-by goes with --thread, and --primitive with --pixel")
    if thread is not None:
        at = {"y": 0, "z": 0} | _numbers("--thread", thread, "xyz", 1)
        return (
            Invocation("", at)
            if launcher is None
            else Invocation("mesh", at | {"launcher": launcher})
        )
    if vertex is not None:
        return Invocation(
            "vertex", {"instance": 0} | _numbers("--vertex", vertex, ("vertex", "instance"), 1)
        )
    if pixel is not None:
        at = _numbers("--pixel", pixel, ("x", "y", "sample"), 2)
        # Only a named primitive's helper lanes are of interest.
        return Invocation(
            "pixel", at | ({"covered": 1} if primitive is None else {"primitive": primitive})
        )
    return None


def _numbers(flag: str, text: str, names: Sequence[str], least: int) -> dict[str, int]:
    if not re.fullmatch(rf"\d{{1,10}}(, ?\d{{1,10}}){{{least - 1},{len(names) - 1}}}", text):
        form = ",".join(names).upper()
        raise UsageError(f"{flag} takes {least} to {len(names)} numbers, {form}, not `{text}`")
    return dict(zip(names, map(int, text.split(",")), strict=False))


def _span(flag: str, text: str) -> range:
    found = re.fullmatch(r"(\d{1,10})(?:-(\d{1,10}))?", text)
    if found and (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
        return span
    raise UsageError(f"{flag} takes a number or an ascending range, such as 10-20, not `{text}`")
