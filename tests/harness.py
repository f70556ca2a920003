"""Drives the real command on a throwaway project."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

from shaderbuild_frontend_hlsl import dxc, locate

COMMAND = [sys.executable, "-P", "-m", "shaderbuild"]
STARTER = Path(__file__).parents[1] / "examples" / "starter"


class Project:
    def __init__(self, root, cache):
        self.root, self.cache, self.out = root, cache, root / "build"
        self.env = os.environ | {"SHADERBUILD_CACHE": str(cache)}
        root.mkdir(parents=True, exist_ok=True)

    def write(self, files):
        """Text is dedented; bytes go as they are."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).removeprefix("\n").encode()
            path.write_bytes(content)
        return self

    def copy(self, folder):
        shutil.copytree(
            folder, self.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build")
        )
        return self

    def edit(self, name, old, new):
        data = (self.root / name).read_bytes()
        assert old.encode() in data
        (self.root / name).write_bytes(data.replace(old.encode(), new.encode()))

    def start(self, *args, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.Popen([*COMMAND, *args], cwd=self.root, env=self.env, **pipes | options)

    def run(self, *args, status=0, **options):
        """Pass `status=None` to accept any."""
        with self.start(*args, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=120)
            finally:
                process.kill()
        assert status in (None, process.returncode), stdout + stderr
        return SimpleNamespace(stdout=stdout, stderr=stderr, status=process.returncode)

    def build(self, *args, status=0):
        """The --json summary, with its keys as attributes."""
        done = self.run("build", "--json", *args, status=status)
        assert done.stdout, done.stderr
        return SimpleNamespace(**json.loads(done.stdout), status=done.status)

    def index(self, config=""):
        return json.loads((self.out / config / "index.json").read_bytes())["artifacts"]

    def artifact(self, **wanted):
        (entry,) = [e for e in self.index() if all(e[key] == wanted[key] for key in wanted)]
        return entry

    def binary(self, **wanted):
        return (self.out / self.artifact(**wanted)["path"]).read_bytes()

    def outputs(self):
        files = (path for path in self.out.rglob("*") if path.is_file())
        return {path.relative_to(self.out).as_posix(): path.read_bytes() for path in files}

    def clean(self):
        """A copy at another path, with an empty store and no outputs."""
        home = self.root.parent / "clean"
        shutil.rmtree(home, ignore_errors=True)
        twin = Project(home / "project", home / "cache").copy(self.root)
        twin.env = self.env | {"SHADERBUILD_CACHE": str(twin.cache)}
        return twin

    def assert_as_clean(self, *args):
        twin = self.clean()
        twin.build(*args)
        assert self.outputs() == twin.outputs()

    def dxc(self, source, *args):
        """What plain DXC makes of a file."""

        def read(path):
            return (self.root / path).read_bytes() if (self.root / path).is_file() else None

        return dxc.load(locate.find_dxc().path).compile(read(source), [source, *args], read)
