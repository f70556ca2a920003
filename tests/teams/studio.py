"""A project of many variants, with a stage that says where it ran and can be held there."""

import json
import os
import shutil
from types import SimpleNamespace

import pytest

from harness import Project, wait_until
from samples import BOTH, COMMON, pixel, shader

ARTIFACTS = 24
CRASH = pixel("- " * 100_000 + "x", "")  # overflows the parser's stack

_WITNESS = """
import os, pathlib, time
from shaderbuild.api import Result, Stage
from shaderbuild.hooks import hook

@hook
def shaderbuild_stages(shader):
    return [Stage("witness", witness, needs=("binary", "path"))]

def witness(request):
    if folder := os.environ.get("WITNESS"):
        pathlib.Path(folder, f"ran-{os.getpid()}").touch()
        while pathlib.Path(folder, "hold").exists():
            pathlib.Path(folder, "held").touch()
            time.sleep(0.01)
    return Result()
"""


def files(tables=""):
    variants = shader("*.hlsl", "variants = { N = [1, 2, 3, 4, 5, 6] }")
    project = BOTH.replace("[project]", '[project]\nplugins = ["witness.py"]')
    return {
        "shaderbuild.toml": project + variants + tables,
        "witness.py": _WITNESS,
        "include/common.hlsli": COMMON,
        "include/rare.hlsli": "#define RARE 7\n",
        "a.hlsl": pixel(
            "used(x) + N + RARE",
            '#include "common.hlsli"\n#if N > 4\n#include "rare.hlsli"\n#else\n#define RARE 0\n#endif',
        ),
        "b.hlsl": pixel("other(x) * N", '#warning mind this\n#include "common.hlsli"'),
    }


def colleague(project, name):
    """The same checkout at another path, with an empty store."""
    home = project.root.parent / name
    twin = Project(home / "checkout", home / "cache").copy(project.root)
    twin.env = project.env | {"SHADERBUILD_CACHE": str(twin.cache)}
    return twin


def warnings(summary, code):
    found = [item for item in summary.diagnostics if item["code"] == code]
    assert all(item["severity"] == "warning" for item in found)
    return [item["message"] for item in found]


def interrupted(project, witness, accident, *args):
    """Build, with `accident` happening while the witness stage runs. Gives the summary."""
    witness.mkdir(exist_ok=True)
    (witness / "hold").touch()
    with project.start("build", "--json", *args) as process:
        try:
            wait_until(lambda: (witness / "held").exists() or process.poll() is not None)
            assert process.poll() is None, process.communicate()
            accident()
            (witness / "hold").unlink()
            out, err = process.communicate(timeout=100)
        finally:
            process.kill()
    assert process.returncode == 0 and "Traceback" not in err, out + err
    return SimpleNamespace(**json.loads(out))


def need(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{program} is absent")
