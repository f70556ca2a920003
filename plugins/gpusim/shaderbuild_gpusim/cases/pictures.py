"""Writes the pictures of a case's failed images, and accepts them for `--update`."""

import posixpath
import re
import shutil
from pathlib import Path

import msgspec

from shaderbuild.project import Project
from shaderbuild_gpusim.cases.plan import Run
from shaderbuild_gpusim.cases.schema import Pictures


def unpack(packed: bytes | None) -> dict[str, list[Pictures]]:
    """By target."""
    return msgspec.msgpack.decode(packed, type=dict[str, list[Pictures]]) if packed else {}


def write(project: Project, run: Run, failed: dict[str, list[Pictures]]) -> list[str]:
    """Gives their paths. Those of the case's last failure go."""
    title = re.sub(r"[^\w=]+", "-", f"{run.file} {run.name} {run.variant}").strip("-")
    folder, paths = Path(project.out, "images", title[-120:]), []
    shutil.rmtree(folder, ignore_errors=True)
    for target, each in [(key, each) for key in failed for each in failed[key]]:
        folder.mkdir(parents=True, exist_ok=True)
        for kind, data in each.pngs.items():
            (path := folder / f"{each.name}.{target}.{kind}.png").write_bytes(data)
            paths.append(project.path(str(path), "`out`"))
    return list(dict.fromkeys(paths))


def accept(project: Project, run: Run, failed: dict[str, list[Pictures]]) -> list[str]:
    """Make the first target's images the expected ones, and give their paths."""
    paths = []
    for each in next(iter(failed.values()), ()):
        spelled = posixpath.join(posixpath.dirname(run.file), each.file.replace("\\", "/"))
        paths.append(project.path(spelled, run.file))
        path = Path(project.files.full(paths[-1]))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(each.pngs["actual"])
    return paths
