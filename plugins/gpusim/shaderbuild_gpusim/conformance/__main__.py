"""python -m shaderbuild_gpusim.conformance FOLDER"""

import re
from collections import Counter
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from shaderbuild_backend_spirv.grammar import enum_value
from shaderbuild_backend_spirv.index import Index
from shaderbuild_backend_spirv.module import parse
from shaderbuild_frontend_hlsl import dxc, locate
from shaderbuild_gpusim.api import BindingError, Shader
from shaderbuild_gpusim.conformance import pipeline, rays, suite
from shaderbuild_gpusim.ir import Unsupported

TARGETS = ("dxil", "spirv")


def compile_both(test: suite.Test, flags: list[str]) -> dict[str, bytes]:
    compiler = dxc.load(locate.find_dxc().path)
    outputs = {target: compiler.compile(*test.compilation(target, flags)) for target in TARGETS}
    built = all(output.ok for output in outputs.values())
    return {target: output.data for target, output in outputs.items() if built}


def judge(test: suite.Test, target: str, binary: bytes) -> tuple[str, str]:
    """A class, which is "pass" or whose miss it is, and the reason."""
    shader = Shader(binary)
    asked = re.search(r"REQUIRES:.*WaveSize_(\d+)", test.text)
    try:
        if "ShaderBindingTable" in test.pipeline:
            shader = shader.with_rays(rays.tables(test.pipeline))
        shader.program()
        wrong = pipeline.run(shader, test.pipeline, int(asked[1]) if asked else None)
    except Unsupported as error:
        return "unsupported", str(error)
    except BindingError as error:
        reason = str(error)
    else:
        if not wrong:
            return "pass", ""
        reason = f"wrong: {', '.join(wrong)}"
    if test.marked("(?:XFAIL|UNSUPPORTED)", target, naming="DXC"):
        return "compiler", f"the suite expects DXC to fail it ({reason})"
    if not test.is_for(target):
        return "unsupported", f"the suite does not run it on this API ({reason})"
    if target == "spirv" and _takes_abs_of_unsigned(binary):
        return "compiler", f"DXC applies SAbs to unsigned values ({reason})"
    return "ours", reason


def _takes_abs_of_unsigned(binary: bytes) -> bool:
    """The suite's DXC no longer does, so it has no mark for this."""
    index, signed_abs = Index(parse(binary)), enum_value("GLSL.std.450", "SAbs")
    for item in index.body:
        if item.op == "OpExtInst" and item.operands[1] == signed_abs:
            type = index.by_id[item.type]
            scalar = index.by_id[type.operands[0]] if type.op == "OpTypeVector" else type
            if not scalar.operands[1]:
                return True
    return False


def main(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The suite")],
    only: Annotated[str, typer.Option(help="Run the tests whose paths hold this")] = "",
    unoptimised: Annotated[bool, typer.Option("--unoptimised", help="Compile with -Od")] = False,
    at_least: Annotated[float, typer.Option(help="Fail below this share of passes")] = 0.95,
) -> None:
    """Run the self-checking compute and ray-tracing tests that compile for both targets."""
    tally, pool = {target: Counter[str]() for target in TARGETS}, ProcessPoolExecutor(1)
    for path in sorted([*folder.rglob("*.test"), *folder.rglob("*.yaml")]):
        name = path.relative_to(folder).as_posix()
        if only not in name or not (test := suite.read(path)):
            continue
        try:
            binaries = pool.submit(compile_both, test, ["-Od"] * unoptimised).result()
        except BrokenProcessPool:  # DXC crashes on a few of them
            pool, binaries = ProcessPoolExecutor(1), {}
        for target, binary in binaries.items():
            verdict, reason = judge(test, target, binary)
            tally[target][verdict] += 1
            if verdict != "pass":
                print(f"{name} [{target}] {verdict}: {reason}")
    pool.shutdown()
    for target, counts in tally.items():
        misses = ", ".join(f"{counts[kind]} {kind}" for kind in ("ours", "compiler", "unsupported"))
        print(f"{target}: {counts['pass']} of {counts.total()} pass; misses: {misses}")
    if any(not c or c["pass"] < at_least * c.total() for c in tally.values()):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
