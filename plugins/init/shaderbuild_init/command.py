"""Surveys a tree, tries what it found, and writes the manifest."""

import os
import sys

from shaderbuild.errors import UsageError
from shaderbuild.files import Files
from shaderbuild.project import MANIFEST
from shaderbuild.summary import count
from shaderbuild_init import render, survey
from shaderbuild_init.trials import Trials


def run(folder: str, jobs: int | None, force: bool) -> None:
    path = os.path.join(folder, MANIFEST)
    if os.path.exists(path) and not force:
        raise UsageError(f"{path} exists: pass --force to replace it")
    draft = survey.survey(Files(os.path.realpath(folder)))
    if not draft.shaders:
        raise UsageError(f"found no HLSL with an entry point under {os.path.abspath(folder)}")
    print(f"trying {count(len(draft.shaders), 'shader')}", file=sys.stderr)
    Trials(folder, draft, jobs).settle()
    with open(path, "w", encoding="utf-8", newline="\n") as file:
        file.write(render.manifest(draft))
    failing = sum(shader.left_out for shader in draft.shaders)
    built = count(len(draft.shaders) - failing, "shader")
    print(f"wrote {path}: {built} for {' and '.join(draft.targets)}")
    if failing:
        print(f"{failing} did not build, and stand there as comments with their errors")
    if failing == len(draft.shaders):
        sys.exit(1)
