"""What a run found wrong."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from shaderbuild_gpusim.ir import Instruction


class Finding(Struct, frozen=True):
    """`ordinal` is the instruction at fault, and `other` one that the fault involves too."""

    code: str
    severity: Literal["error", "warning"]
    message: str
    resource: str = ""
    thread: str = ""  # its group, its place in the group and its lane
    ordinal: int | None = None
    other: int | None = None
    other_role: str = ""  # such as "the other access"
    file: str | None = None
    line: int | None = None
    column: int | None = None


class Stopped(Exception):
    """A fault that the run cannot go on from."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class Findings:
    """Keeps the first finding of each code at each instruction."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, int | None], Finding] = {}

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._found.values())

    def has(self, code: str, instruction: Instruction) -> bool:
        return (code, instruction.ordinal) in self._found

    def add(self, finding: Finding) -> None:
        self._found.setdefault((finding.code, finding.ordinal), finding)

    def escalate(self, code: str, ordinal: int | None, reason: str) -> None:
        """Make a warning an error."""
        known = self._found.get((code, ordinal))
        if known and known.severity == "warning":
            message = f"{known.message}, {reason}"
            self._found[code, ordinal] = replace(known, severity="error", message=message)
