"""The stage functions. They run in workers, on the binaries of one variant."""

import pkgutil
import posixpath
import re
from collections.abc import Iterable, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from shaderbuild.api import Diagnostic, Request, Result
from shaderbuild_frontend_hlsl import includes
from shaderbuild_gpusim.api import BindingError, Finding, Pipeline, Shader
from shaderbuild_gpusim.cases import auto, lines, run
from shaderbuild_gpusim.cases.drawing import Drawing
from shaderbuild_gpusim.cases.schema import Case
from shaderbuild_reflect.model import Reflection

_HELP = {
    "step-limit": "if the loop does end, raise `max_steps` in the case",
    "target-mismatch": "`shaderbuild trace --compare --case NAME` shows where they part, and an "
    "`expect` in the case will say which target is wrong",
}


def run_case(request: Request) -> Result:
    params, shaders = request.params, shaders_of(request)
    case, place = (
        msgspec.msgpack.decode(params["case"], type=Case),
        (params["file"], params["line"]),
    )

    def read(path: str) -> bytes | None:
        return request.files.read(posixpath.join(posixpath.dirname(params["file"]), path))

    checkers = [pkgutil.resolve_name(name) for name in params["checkers"]]
    in_source, products, width = (
        partial(_in_source, request),
        dict[str, bytes](),
        len(shaders) // (1 + len(case.then)),
    )
    try:
        if case.rays or shaders[0].reflection.stage == "library":
            from shaderbuild_gpusim.rays import cases as rays

            seen, products = rays.run_case(
                case, shaders, read, checkers=checkers, in_source=in_source
            )
        elif shaders[0].reflection.stage == "compute":
            seen = [list(run.run_case(case, shaders, read, checkers=checkers, in_source=in_source))]
        else:
            drawing = Drawing(case, pipelines(request, shaders, width), read)
            drawing.run(checkers, in_source)
            seen = drawing.seen
            products = {"pictures": msgspec.msgpack.encode(drawing.pictures)}
    except BindingError as error:
        refusal = Diagnostic("bad-case", "error", f"case `{case.name}`: {error}", *place)
        return Result(diagnostics=[refusal])
    found = []
    for number, own in enumerate(seen):
        stage = slice(number * width, (number + 1) * width)
        compiled = {"compilations": params["compilations"][stage]}
        part = replace(request, members=request.members[stage], params=params | compiled)
        found += _diagnostics(part, shaders[stage], own, f"case `{case.name}`")
    in_case = {"file": place[0], "line": place[1]}
    return Result(
        products, [replace(d, **in_case) if d.code == "unexpected-value" else d for d in found]
    )


def pipelines(request: Request, shaders: Sequence[Shader], width: int) -> list[Pipeline]:
    """One for each of `width` targets."""
    found = []
    for target in range(width):
        own, compilations = shaders[target::width], request.params["compilations"][target::width]
        last = compilations[-2 if own[1:] and own[-1].reflection.stage == "pixel" else -1]
        args = last.get("original", {}).get("args", ())
        found.append(Pipeline(*own, inverts_y="-fvk-invert-y" in args and "-spirv" in args))
    return found


def run_auto(request: Request) -> Result:
    """The product `cases` holds a case for each input that showed something."""
    params, shaders = request.params, shaders_of(request)
    base = Case(name="", source="", entry=params["entry"], defines=params["defines"])
    try:
        shown = auto.explore(base, shaders)
    except BindingError as error:
        return Result(diagnostics=[Diagnostic("needs-case", "warning", f"not run: {error}")])
    found = [d for case, seen in shown for d in _diagnostics(request, shaders, seen, case.name)]
    cases = [case for case, seen in shown if any(s.finding.code != "unsupported" for s in seen)]
    return Result({"cases": msgspec.msgpack.encode(cases)} if cases else {}, found)


def _in_source(request: Request, name: str) -> bool:
    """Whether the word is in the shader's files, even in code that is switched off."""
    word = re.compile(rb"\b%b\b" % re.escape(name.encode()))
    for member, compilation in zip(request.members, request.params["compilations"], strict=True):
        source = includes.Source(replace(request, inputs=member))
        if "original" in compilation:
            source.run([*compilation["original"]["args"], "-P"])
        if any(map(word.search, source.served)):
            return True
    return False


def shaders_of(request: Request) -> list[Shader]:
    return [
        Shader(
            member["binary"],
            msgspec.json.decode(member["reflection"], type=Reflection)
            if "reflection" in member
            else None,
            request.tools[0],
        )
        for member in request.members
    ]


def _diagnostics(
    request: Request, shaders: Sequence[Shader], seen: Iterable[run.Seen], case: str
) -> list[Diagnostic]:
    """Each finding once, at the first wave size that shows it."""
    first: dict[str | None, dict[object, Finding]] = {}
    for finding, target, wave_size in seen:
        key = (finding.code, finding.severity, finding.ordinal, finding.ordinal or finding.message)
        context = [case, f"wave size {wave_size}" if wave_size else "", finding.thread]
        described = replace(finding, thread=", ".join(filter(None, context)))
        first.setdefault(target, {}).setdefault(key, described)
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
        severity = "warning" if each.code == "unsupported" else each.severity
        place = (each.file, each.line, column)
        found.append(Diagnostic(each.code, severity, message, *place, _HELP.get(each.code), target))
    return found
