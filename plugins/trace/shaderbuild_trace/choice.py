"""What the user asked to see."""

import re
from typing import NamedTuple

from shaderbuild.errors import UsageError

Thread = tuple[int, int, int]
_ALL = range(1 << 62)


class Choice(NamedTuple):
    thread: Thread | None = None
    wave_size: int | None = None
    file: str = ""
    lines: range = _ALL
    instructions: range = _ALL
    limit: int = 1000

    @property
    def narrowed(self) -> bool:
        return (self.lines, self.instructions) != (_ALL, _ALL)

    def shows(self, file: str, line: int, instruction: int) -> bool:
        in_file = not self.file or f"/{file}".endswith(f"/{self.file}")
        return in_file and line in self.lines and instruction in self.instructions


def parse(
    thread: str | None,
    wave_size: int | None,
    lines: str | None,
    instructions: str | None,
    limit: int,
) -> Choice:
    file, _, span = (lines or "").replace("\\", "/").rpartition(":")
    return Choice(
        None if thread is None else _thread(thread),
        wave_size,
        file,
        _ALL if lines is None else _span("--lines", span),
        _ALL if instructions is None else _span("--instructions", instructions),
        limit,
    )


def _thread(text: str) -> Thread:
    if not re.fullmatch(r"\d{1,10}(, ?\d{1,10}){0,2}", text):
        raise UsageError(f"--thread takes one to three numbers, such as 3,0,0, not `{text}`")
    x, y, z = (*map(int, text.split(",")), 0, 0)[:3]
    return x, y, z


def _span(flag: str, text: str) -> range:
    found = re.fullmatch(r"(\d{1,10})(?:-(\d{1,10}))?", text)
    if found and (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
        return span
    raise UsageError(f"{flag} takes a number or an ascending range, such as 10-20, not `{text}`")
