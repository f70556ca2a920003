"""GLSL through glslang, for shaders with `language = "glsl"`."""

import os
import re
from collections.abc import Iterable

from shaderbuild.api import Diagnostic, Request, Result, Shader, Stage
from shaderbuild.errors import UsageError
from shaderbuild.hooks import hook
from shaderbuild.project import Project
from shaderbuild.text import decode

_STAGES = {
    "vertex": "vert",
    "pixel": "frag",
    "compute": "comp",
    "geometry": "geom",
    "hull": "tesc",
    "domain": "tese",
    "mesh": "mesh",
    "amplification": "task",
}
_INCLUDE = r'#\s*include\s*["<]([^">\n]+)'
_MESSAGE = r"(?m)^(ERROR|WARNING): (.+?):(\d+): (.*)"


@hook
def shaderbuild_stages(project: Project, shader: Shader) -> Iterable[Stage]:
    options = shader.options
    if options["language"] != "glsl":
        return ()
    if shader.target != "spirv" or shader.stage not in _STAGES or shader.entry != "main":
        raise UsageError(
            f'{shader.place}: GLSL needs `targets = ["spirv"]`, the entry point `main`, '
            f"and a stage among {', '.join(_STAGES)}"
        )
    params = {
        "args": ["-S", _STAGES[shader.stage], "--target-env", f"vulkan{options['vulkan']}"],
        "folders": [project.path(path, shader.place) for path in options["include_dirs"]],
    }
    tools = (project.program("glslangValidator"),)
    return [Stage("glsl", run, ("source", "defines"), ("binary",), params, tools, compiles=True)]


def run(request: Request) -> Result:
    """glslang opens files itself, so it gets copies of the very bytes that were recorded."""
    import subprocess
    import tempfile

    with tempfile.TemporaryDirectory() as scratch:

        def copy_of(path: str) -> str:
            return os.path.join(scratch, os.path.abspath(path).replace(":", "").lstrip("/\\"))

        originals = {}
        for path, text in _texts(request).items():
            originals[copy_of(path)] = path
            os.makedirs(os.path.dirname(copy_of(path)), exist_ok=True)
            with open(copy_of(path), "wb") as file:
                file.write(text.encode())
        output = os.path.join(scratch, ".spv")
        command = [request.tools[0], "-V", *request.params["args"], "-o", output]
        command += [f"-D{name}={value}" for name, value in request.inputs["defines"].items()]
        command += [f"-I{copy_of(folder)}" for folder in request.params["folders"]]
        done = subprocess.run([*command, copy_of(request.inputs["source"])], capture_output=True)
        log = decode(done.stdout + done.stderr)
        found = _diagnostics(log, originals)
        if not done.returncode:
            with open(output, "rb") as binary:
                return Result({"binary": binary.read()}, found)
        if any(item.severity == "error" for item in found):
            return Result(diagnostics=found)
        return Result({}, [Diagnostic("compile-error", "error", log.strip())], volatile=True)


def _texts(request: Request) -> dict[str, str]:
    """The source, and every file that an #include could mean, even one that #if skips."""
    texts: dict[str, str] = {}
    names: set[str] = set()
    folders, tried = set(request.params["folders"]), set[str]()
    paths = {request.inputs["source"]}
    while paths := paths - tried:
        tried |= paths
        for path in sorted(paths):
            if (data := request.files.read(path)) is not None:
                texts[path] = decode(data)
                names.update(re.findall(_INCLUDE, texts[path]))
                folders.add(os.path.dirname(path))
        # glslang tries the folder of every file that is being included, and then the -I folders.
        paths = {os.path.normpath(os.path.join(f, name)) for f in folders for name in names}
    return texts


def _diagnostics(log: str, originals: dict[str, str]) -> list[Diagnostic]:
    found = []
    for kind, file, line, text in re.findall(_MESSAGE, log):
        place = originals.get(os.path.normpath(file)), int(line)
        if kind == "WARNING":
            found.append(Diagnostic("compile-warning", "warning", text.strip(), *place))
        elif "compilation terminated" not in text:
            found.append(Diagnostic("compile-error", "error", text.strip(), *place))
    return found
