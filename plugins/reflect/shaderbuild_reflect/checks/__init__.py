"""Interface checks: pure functions from reflections to findings."""

from collections.abc import Iterable
from typing import NamedTuple

from shaderbuild.api import Severity


class Finding(NamedTuple):
    code: str
    message: str
    help: str
    subject: str = ""  # the name whose declaration the message is about
    severity: Severity = "error"


def listed(items: Iterable[str]) -> str:
    """`a, b and c`."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
