"""Turns what a case has seen into diagnostics, with their lines."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from shaderbuild.api import Diagnostic, Request, Severity
from shaderbuild_gpusim.api import Finding, Shader
from shaderbuild_gpusim.cases import lines
from shaderbuild_gpusim.cases.locating import Locating
from shaderbuild_gpusim.cases.rounds import Seen
from shaderbuild_gpusim.cases.schema import Case

_HELP = {
    "step-limit": "if the loop does end, raise `max_steps` in the case",
    "target-mismatch": "`shaderbuild trace` follows an invocation on both targets, and an "
    "`expect` in the case will say which is wrong",
}


def placed(
    request: Request,
    shaders: Sequence[Shader],
    seen: Iterable[Seen],
    case: str,
    locate: Locating,
) -> list[Diagnostic]:
    """Each finding once, at the first wave size that shows it."""
    first: dict[str | None, dict[object, Finding]] = {}
    for finding, target, wave_size, _ in seen:
        key = (finding.code, finding.severity, finding.ordinal, finding.ordinal or finding.message)
        context = [case, f"wave size {wave_size}" if wave_size else "", finding.thread]
        if key not in first.setdefault(target, {}):
            thread = ", ".join(filter(None, context))
            first[target][key] = replace(locate(finding, wave_size), thread=thread)
    findings = {target: list(kept.values()) for target, kept in first.items()}
    for shader, member, compilation in zip(
        shaders, request.members, request.params["compilations"], strict=True
    ):
        if (target := shader.reflection.target) in findings:
            own = replace(request, inputs=member)
            findings[target] = lines.with_lines(own, compilation, shader, findings[target])
    found, columns = [], dict[object, int | None]()
    for target, each in [(key, each) for key in findings for each in findings[key]]:
        message = f"{each.message}\nin {each.thread}"
        # The targets often blame different columns, which would show one finding as two.
        column = columns.setdefault((each.file, each.line, message), each.column)
        severity, place = _severity(each), (each.file, each.line, column)
        found.append(Diagnostic(each.code, severity, message, *place, _HELP.get(each.code), target))
    return found


def unplaced(seen: Seen, case: Case, place: tuple[str, int]) -> Diagnostic:
    found, message = seen.finding, f"{seen.finding.message}\nin case `{case.name}`"
    return Diagnostic(found.code, _severity(found), message, *place, target=seen.target)


def _severity(finding: Finding) -> Severity:
    return "warning" if finding.code == "unsupported" else finding.severity
