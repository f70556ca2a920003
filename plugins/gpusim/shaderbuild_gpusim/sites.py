"""Gives findings their source lines, from a binary's debug info."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from shaderbuild_gpusim.findings import Finding


class Site(NamedTuple):
    """What debug info says of the instruction with some ordinal."""

    opcode: str
    file: str = ""
    line: int = 0
    column: int = 0


def nearest(sites: Sequence[Site], ordinal: int) -> Site:
    """The compiler leaves some instructions without a line: take the nearest before it."""
    return next((each for each in sites[ordinal::-1] if each.line), Site(""))


def located(findings: Sequence[Finding], site: Callable[[int], Site]) -> list[Finding]:
    """Give findings the lines of their instructions, and keep one of each kind on a line."""
    kept: dict[object, Finding] = {}
    for finding in findings:
        here, there = (Site("") if n is None else site(n) for n in (finding.ordinal, finding.other))
        if here.line and not finding.line:
            place = f"{there.file}:" if there.file != here.file else "line "
            aside = f"; {finding.other_role} is at {place}{there.line}"
            differs = there.line and there[1:3] != here[1:3]
            message = finding.message + (aside if differs else "")
            finding = replace(
                finding, message=message, file=here.file, line=here.line, column=here.column or None
            )
        where = (finding.file, finding.line) if finding.line else finding.ordinal
        kept.setdefault((finding.code, finding.severity, finding.resource, where), finding)
    return list(kept.values())
