"""Drives the real command on a throwaway project."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

COMMAND = [sys.executable, "-P", "-m", "shaderbuild"]
_PATIENCE = 120  # seconds


class Project:
    def __init__(self, root: Path, cache: Path) -> None:
        self.root, self.cache, self.out = root, cache, root / "build"
        self.env = os.environ | {"SHADERBUILD_CACHE": str(cache)}
        root.mkdir(parents=True, exist_ok=True)

    def write(self, files: Mapping[str, str | bytes]) -> Self:
        """Text is dedented; bytes go as they are."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).removeprefix("\n").encode()
            path.write_bytes(content)
        return self

    def copy(self, folder: Path) -> Self:
        shutil.copytree(
            folder, self.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build")
        )
        return self

    def edit(self, name: str, old: str, new: str) -> None:
        data = (self.root / name).read_bytes()
        assert old.encode() in data, f"{name} does not hold {old!r}"
        (self.root / name).write_bytes(data.replace(old.encode(), new.encode()))

    def start(self, *args: str, **options: Any) -> subprocess.Popen[str]:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        options = {"cwd": self.root, "env": self.env, **pipes, **options}
        return subprocess.Popen([*COMMAND, *args], **options)

    def run(self, *args: str, status: int | None = 0, **options: Any) -> SimpleNamespace:
        """Pass `status=None` to accept any."""
        with self.start(*args, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=_PATIENCE)
            finally:
                process.kill()
        assert status in (None, process.returncode), stdout + stderr
        return SimpleNamespace(stdout=stdout, stderr=stderr, status=process.returncode)

    def build(self, *args: str, status: int | None = 0) -> SimpleNamespace:
        """The --json summary, with its keys as attributes."""
        done = self.run("build", "--json", *args, status=status)
        assert done.stdout, done.stderr
        return SimpleNamespace(**json.loads(done.stdout), status=done.status)

    def stages_run(self, *args: str, status: int | None = 0) -> list[str]:
        """Build, and give the name of the stage of each action that was not cached, sorted."""
        profile = self.cache / "profile.json"
        self.build("--profile", str(profile), *args, status=status)
        events = json.loads(profile.read_bytes())["traceEvents"]
        return sorted(event["cat"] for event in events if "cat" in event)

    def index(self, config: str = "") -> list[dict[str, Any]]:
        return list(json.loads((self.out / config / "index.json").read_bytes())["artifacts"])

    def artifact(self, **wanted: Any) -> dict[str, Any]:
        (entry,) = [e for e in self.index() if all(e[key] == wanted[key] for key in wanted)]
        return entry

    def binary(self, **wanted: Any) -> bytes:
        return (self.out / str(self.artifact(**wanted)["path"])).read_bytes()

    def outputs(self) -> dict[str, bytes]:
        files = (path for path in self.out.rglob("*") if path.is_file())
        return {path.relative_to(self.out).as_posix(): path.read_bytes() for path in files}

    def clean(self) -> Self:
        """A copy at another path, with an empty store and no outputs."""
        home = self.root.parent / "clean"
        shutil.rmtree(home, ignore_errors=True)
        twin = type(self)(home / "project", home / "cache").copy(self.root)
        twin.env = self.env | {"SHADERBUILD_CACHE": str(twin.cache)}
        return twin

    def assert_as_clean(self, *args: str) -> None:
        twin = self.clean()
        twin.build(*args)
        assert self.outputs() == twin.outputs()
