"""python -m shaderbuild_gpusim.conformance.graphics FOLDER --golden FOLDER"""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from PIL import Image

from shaderbuild_gpusim.api import BindingError, Depth, Draw, Pipeline, Shader, Target
from shaderbuild_gpusim.conformance import pipeline, suite
from shaderbuild_gpusim.conformance.__main__ import TARGETS, compile_both
from shaderbuild_gpusim.graphics.pipeline import Drawn
from shaderbuild_gpusim.ir import F32, U8, Data

_VISIBLE = 2.3  # the suite's threshold, as a CIE76 distance
_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def judge(test: suite.Test, stages: Pipeline, golden: Path | None) -> tuple[str, str]:
    """A class (pass, wrong, unsupported or unjudged) and the reason."""
    result, found = _draw(test, stages)
    for finding in result.findings if not result.finished else ():
        return "unsupported" if finding.code == "unsupported" else "wrong", finding.message
    image, checked = result["SV_Target"], "Results" in test.pipeline
    wrong = pipeline.wrong_results(test.pipeline, result, found) if checked else []
    listed = re.findall(r"CHECK: *Name: *(\w+)(?s:.*?)Data: *\[([^\]]*)\]", test.text)
    for name, words in listed:
        # FileCheck compares what the suite prints, which has six digits.
        printed = [float(f"{value:g}") for value in result[found[name, 0][0]].view(F32).flat]
        wrong += [name] * (printed != [float(word) for word in words.split(",")])
    if named := re.search(r"%goldenimage_dir/(\S+)", test.text):
        if not golden or not (golden / named[1]).is_file():
            return "unjudged", f"it runs, but there is no {named[1]}"
        with Image.open(golden / named[1]) as file:
            theirs = np.asarray(file.convert("RGB"), int)
        ours = np.floor(image[:, :, :3] * 256).clip(0, 255)  # as the suite writes a PNG
        apart = np.linalg.norm(_lab(ours) - _lab(theirs), axis=2)
        share = 100 * (apart > _VISIBLE).mean()
        allowed = re.search(r"PixelPercent\s+Val: *([\d.]+)", test.text)
        wrong += [f"{share:.2f}% of the image"] * int(share > float(allowed[1] if allowed else 0))
    elif not (checked or listed):
        return "unjudged", "it runs, but its checks are not understood"
    return ("wrong", ", ".join(wrong)) if wrong else ("pass", "")


def _lab(pixels: Data) -> Data:
    """CIELAB, less a constant. Like the suite, it takes the bytes as linear."""
    xyz = pixels / 255 @ _TO_XYZ.T / _TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * 841 / 108 + 4 / 29).transpose(
        2, 0, 1
    )
    return np.stack([116 * y, 500 * (x - y), 200 * (y - z)], axis=2)


def _draw(test: suite.Test, stages: Pipeline) -> tuple[Drawn, pipeline.Found]:
    table, bindings = test.pipeline, test.pipeline["Bindings"]
    named = {each["Name"]: each for each in table["Buffers"]}
    bind, found = dict[str, Any](), pipeline.Found()
    for shader in stages.shaders:
        own, places = pipeline.bound(shader.reflection, table)
        bind, found = bind | own, found | places
    output, given = named[bindings["RenderTarget"]], table.get("DispatchParameters", {})
    found[output["Name"], 0] = "SV_TARGET0", 0
    target: Any = (output["Format"].lower(), int(output["Channels"]))
    topology: Any = bindings.get("Topology", "TriangleList").lower().replace("list", "_list")
    draw = Draw(
        vertices=int(given.get("VertexCount", 0)) or None,
        size=(int(output["OutputProps"]["Width"]), int(output["OutputProps"]["Height"])),
        topology=topology.replace("patch", "point"),  # `control_points` decides for patches
        control_points=int(bindings.get("PatchControlPoints", 0)) or None,
        front="counterclockwise",
        depth=Depth(),
        targets=(Target(*target),),
    )
    attributes = {
        each["Name"]: _attribute(each, bindings, named[bindings["VertexBuffer"]])
        for each in bindings.get("VertexAttributes", ())
    }
    groups = [*map(int, given.get("DispatchGroupCount", [1]))]
    return stages.draw(draw, bind, attributes=attributes, groups=groups), found


def _attribute(attribute: pipeline.Table, bindings: pipeline.Table, buffer: pipeline.Table) -> Data:
    def size(each: pipeline.Table) -> int:
        return int(np.dtype(each["Format"].lower()).itemsize) * int(each["Channels"])

    rows = (
        suite.contents(buffer)[0].view(U8).reshape(-1, sum(map(size, bindings["VertexAttributes"])))
    )
    own = rows[:, int(attribute["Offset"]) :][:, : size(attribute)]
    return np.ascontiguousarray(own).view(attribute["Format"].lower())


def main(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The suite")],
    golden: Annotated[Path | None, typer.Option(help="llvm/offload-golden-images")] = None,
) -> None:
    """Run the graphics and mesh tests that compile for both targets."""
    tally, left_out = {target: Counter[str]() for target in TARGETS}, 0
    for path in sorted([*folder.rglob("*.test"), *folder.rglob("*.yaml")]):
        tests = suite.stages(path)
        if not any("ps_6" in test.command for test in tests):
            continue
        if not all(built := [compile_both(test, []) for test in tests]):
            left_out += 1
            continue
        for target in TARGETS:
            stages = Pipeline(*(Shader(binaries[target]) for binaries in built))
            try:
                verdict, reason = judge(tests[0], stages, golden)
            except BindingError as error:
                verdict, reason = "wrong", str(error)
            tally[target][verdict] += 1
            if verdict != "pass":
                print(f"{path.relative_to(folder).as_posix()} [{target}] {verdict}: {reason}")
    print(f"left out: {left_out} tests that do not compile")
    for target, counts in tally.items():
        rest = ", ".join(f"{counts[kind]} {kind}" for kind in ("wrong", "unsupported", "unjudged"))
        print(f"{target}: {counts['pass']} of {counts.total()} pass; {rest}")
    if any(counts["wrong"] or not counts["pass"] for counts in tally.values()):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
