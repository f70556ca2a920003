"""Reads shaderbuild.toml, with the plugins that give its keys their meaning."""

import os
import posixpath
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from shaderbuild import globs, toml
from shaderbuild.api import Target
from shaderbuild.errors import UsageError, suggest
from shaderbuild.files import Files
from shaderbuild.options import Layer, Options, convert
from shaderbuild.plugins import loaded
from shaderbuild.text import decode

MANIFEST = "shaderbuild.toml"
MAX_MANIFEST_BYTES = 16 << 20


class Settings(Struct, frozen=True):
    """What a command line can choose."""

    config: str | None = None
    targets: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    jobs: int | None = None
    overrides: Mapping[str, Any] = {}  # options that win over every layer
    manifest: str | dict[str, Any] | None = None  # to use in place of the file
    index: str = "index.json"  # builds with different ones can share an output folder
    missing_sources: bool = False  # one that matches no file fails only its own artifacts


class Project:
    """Plugins read files through `files` and `glob`, so that a change to them is noticed."""

    def __init__(self, files: Files, settings: Settings) -> None:
        self.root, self.files, self.settings = files.root, files, settings
        self.environment: set[str] = set()  # plugins add the variables they read
        self.memo: dict[str, Any] = {}  # for plugins: lives as long as this reading of the manifest
        self.globbed: dict[str, list[str]] = {}
        raw = self._parse()
        self.plugins = loaded(self._local_plugins(raw))
        self.targets: dict[str, Target] = {t.name: t for t in self.plugins.collect("targets")}
        collect = self.plugins.collect
        self.schema = Options(collect("options"), self.targets, collect("codes"))
        self.schema.defaults["targets"] = [t.name for t in self.targets.values() if t.default]
        kinds = dict(self.plugins.collect("tables"))
        known = ["project", "target", "config", "shader", *kinds]
        for key in sorted(raw.keys() - known):
            hint = "move it under [project]" if key in self.schema.known else suggest(key, known)
            raise UsageError(f"{MANIFEST}: unknown key `{key}`: {hint}")
        self.tables = {
            key: convert(raw[key], kind, f"{MANIFEST}: `{key}`")
            for key, kind in kinds.items()
            if key in raw
        }
        if isinstance(raw.get("shader"), dict):
            raise UsageError(f"{MANIFEST}: write [[shader]], with two brackets")
        self.shaders = convert(raw.get("shader", []), list[Any], f"{MANIFEST}: `shader`")
        base = self.schema.check(
            raw.get("project", {}), f"{MANIFEST}: [project]", project_wide=True
        )
        targets = self.schema.check_targets(raw.get("target", {}), f"{MANIFEST}: [target]")
        configs = self._configs(raw, base)
        self._layers = [base, {"target": targets}, configs[settings.config]]
        self.options = self.resolve()
        self.out = os.path.abspath(files.full(self.path(self.options["out"], "`out`")))
        outs = [self.options["out"], *(config["out"] for config in configs.values())]
        self._outs = frozenset(self.path(out, "`out`") for out in outs) - {"."}
        for target in settings.targets:
            self.schema.check_target(target, "--target")

    def resolve(self, shader: Layer | None = None, target: str = "") -> dict[str, Any]:
        """Every option's value for a shader's own layer and a target."""
        return self.schema.merge([*self._layers, shader or {}, {**self.settings.overrides}], target)

    def path(self, text: str, place: str) -> str:
        """A path from the manifest in one spelling: with `/`, relative if inside the project."""
        if re.search(r"[\x00-\x1f]", text) or not text:
            raise UsageError(f"{_in_manifest(place)}: {text!r} is no path: write folders with `/`")
        path = posixpath.normpath(text.replace("\\", "/"))
        if path.startswith("//") or not os.path.isabs(path):
            return path
        return (path + "/").removeprefix(self.root.replace("\\", "/") + "/")[:-1] or "."

    def glob(self, pattern: str) -> list[str]:
        """Files that match, apart from those in output folders."""
        found = self.globbed[pattern] = globs.glob(self.files, pattern, self._outs)
        return found

    def program(self, name: str) -> str:
        """A tool on PATH, for a stage's `tools`. One that appears earlier on it is noticed."""
        self.environment.add("PATH")
        file = f"{name}.exe" if os.name == "nt" else name
        for folder in os.get_exec_path():
            path = os.path.abspath(os.path.join(folder, file))
            if self.files.exists(path):
                return path
        raise UsageError(f"found no {name} on PATH: install it")

    def _parse(self) -> dict[str, Any]:
        text = self.settings.manifest
        if isinstance(text, dict):
            return text
        if text is None:
            data = self.files.read(MANIFEST)
            if data is None:
                raise no_manifest(self.root)
            if len(data) > MAX_MANIFEST_BYTES:
                raise UsageError(f"{MANIFEST}: larger than {MAX_MANIFEST_BYTES >> 20} MiB")
            text = decode(data)
        return toml.parse(text, MANIFEST)

    def _local_plugins(self, raw: dict[str, Any]) -> dict[str, bytes]:
        table = convert(raw.get("project", {}), dict[str, Any], f"{MANIFEST}: [project]")
        place, texts = f"{MANIFEST}: [project]: `plugins`", {}
        for name in convert(table.get("plugins", []), list[str], place):
            path = os.path.abspath(self.files.full(self.path(name, place)))
            if (text := self.files.read(path)) is None:
                raise UsageError(f"{place}: there is no file {name}")
            texts[path] = text
        return texts

    def _configs(self, raw: dict[str, Any], base: Layer) -> dict[str | None, Layer]:
        out = base.get("out", self.schema.defaults["out"])
        configs: dict[str | None, Layer] = {None: {"out": out}}
        tables = convert(raw.get("config", {}), dict[str, Any], f"{MANIFEST}: `config`")
        taken = {self.path(out, "`out`").casefold()}
        for name, table in tables.items():
            place = f"{MANIFEST}: [config.{name}]"
            if not re.fullmatch(r"\w[\w.-]*", name) or name in self.targets:
                raise UsageError(f"{place}: it names a folder: use a plain word that is no target")
            layer = self.schema.check(table, place, project_wide=True)
            if "plugins" in layer:
                raise UsageError(f"{place}: move `plugins` to [project]")
            if "out" in layer and self.path(layer["out"], place).casefold() in taken:
                raise UsageError(f"{place}: `out` is taken: each config needs its own folder")
            configs[name] = {"out": f"{out}/{name}"} | layer
            taken.add(self.path(configs[name]["out"], place).casefold())
        if (chosen := self.settings.config) not in configs:
            hint = suggest(str(chosen), list(tables)) if tables else f"add [config.{chosen}]"
            raise UsageError(f"{MANIFEST}: there is no config `{chosen}`: {hint}")
        return configs


def no_manifest(root: str) -> UsageError:
    return UsageError(f"no {MANIFEST} in {root}: `shaderbuild init` writes one")


def _in_manifest(place: str) -> str:
    return place if place.startswith(MANIFEST) else f"{MANIFEST}: {place}"
