"""Output names: fills the `output` template, and keeps names distinct and inside the folder."""

import posixpath
import re
import string
from collections.abc import Sequence
from typing import NamedTuple

from shaderbuild import disk
from shaderbuild.api import Artifact, Shader
from shaderbuild.errors import UsageError, suggest
from shaderbuild.project import Project

INDEX = "index.json"
INDEX_VERSION = 1
_LONGEST_VARIANT = 96  # file systems allow 255 bytes a name
_UNSAFE = re.compile(r"[^\w.+-]", re.ASCII)
_BAD_PATH = re.compile(r'(?:^|/)(?:\.|/|$)|[\\:*?"<>|\x00-\x1f]')
_PER_SOURCE = ("source", "dir", "name", "stem", "entry", "stage", "target", "ext", "config")


def is_inside(path: str) -> bool:
    """Whether a path is a plain relative one that every system can store."""
    return not _BAD_PATH.search(path) and path.casefold() != INDEX


class Namer:
    def __init__(
        self,
        template: str,
        project: Project,
        target: str,
        place: str,
        variants: Sequence[tuple[dict[str, str], tuple[str, ...]]],
        key: str = "output",
    ) -> None:
        self._template, self._place = template.replace("\\", "/"), f"{place}: `{key}`"
        self._fixed = {
            "target": target,
            "ext": project.targets[target].extension,
            "config": project.settings.config or "",
        }
        axes = {name: "" for defines, undefined in variants for name in (*defines, *undefined)}
        used = self._fields([*_PER_SOURCE, "variant", "hash", *axes]) & axes.keys()
        self._variants = [
            {name: _escape(defines.get(name, "")) for name in used} | suffixes(defines)
            for defines, _ in variants
        ]

    def paths(self, source: str, entry: str, stage: str) -> list[str]:
        """One for each variant."""
        source = re.sub(r"(?<![^/])\.+|:", lambda dots: "_" * len(dots[0]), source).lstrip("/")
        folder, name = posixpath.split(source)
        fields = self._fixed | {"source": source, "dir": folder, "name": name, "stage": stage}
        fields |= {"stem": posixpath.splitext(name)[0], "entry": entry.replace("::", ".")}
        template = self._template
        for empty in ("dir", "config"):
            if not fields[empty]:
                template = template.replace(f"{{{empty}}}/", "")
        paths = [template.format_map(variant | fields) for variant in self._variants]
        for path in paths:
            if not is_inside(path):
                raise UsageError(f"{self._place}: `{path}` is no plain name in the output folder")
        return paths

    def _fields(self, known: list[str]) -> set[str]:
        try:
            parts = [
                part for part in string.Formatter().parse(self._template) if part[1] is not None
            ]
        except ValueError as error:
            raise UsageError(f"{self._place}: {error}") from None
        for _, field, spec, conversion in parts:
            if field not in known or spec or conversion:
                raise UsageError(
                    f"{self._place}: unknown `{{{field}}}`: {suggest(str(field), known)}"
                )
        return {str(part[1]) for part in parts}


def suffixes(defines: dict[str, str]) -> dict[str, str]:
    """The `{variant}` and `{hash}` fields."""
    variant = "".join([f".{name}={_escape(value)}" for name, value in sorted(defines.items())])
    short = disk.digest(variant.encode()).hex()[:12]
    return {"variant": variant if len(variant) <= _LONGEST_VARIANT else f".{short}", "hash": short}


def _escape(value: str) -> str:
    return _UNSAFE.sub(lambda found: "%" + found[0].encode().hex("%").upper(), value)


def fill(project: Project, artifacts: Sequence[Artifact], key: str) -> dict[Artifact, str]:
    """The template in the option `key`, filled as `output` is, for each artifact that has one."""
    alike: dict[tuple[Shader, str], list[Artifact]] = {}
    for item in artifacts:
        if item.shader.options[key]:
            alike.setdefault((item.shader, item.source), []).append(item)
    names: dict[Artifact, str] = {}
    for (shader, source), items in alike.items():
        variants = [(item.defines, item.undefined) for item in items]
        namer = Namer(shader.options[key], project, shader.target, shader.place, variants, key)
        names.update(zip(items, namer.paths(source, shader.entry, shader.stage), strict=True))
    return {item: names[item] for item in artifacts if item in names}


class Declared(NamedTuple):
    path: str
    maker: str
    place: str  # in the manifest


def check_declared(artifacts: Sequence[Artifact], declared: Sequence[Declared]) -> None:
    """None of these may take the name of another output."""
    if not declared:
        return
    owners = {a.path.casefold(): a.source for a in artifacts if is_loose(a)}
    for path, maker, place in declared:
        owner = f"`{maker}`"
        if not is_inside(path):
            raise UsageError(f"{place}: {owner}: `{path}` is no plain name in the output folder")
        if other := owners.get(path.casefold()):
            raise UsageError(f"{place}: {other} and {owner} have one output name, {path}")
        owners[path.casefold()] = owner


def is_loose(artifact: Artifact) -> bool:
    """Whether its binary is published as a file of its own."""
    return bool(artifact.shader.options["publish"].get("binary", True))


def check_distinct(artifacts: Sequence[Artifact]) -> None:
    """Names that differ only in letter case are one file on Windows."""
    owners: dict[str, Artifact] = {}
    for artifact in artifacts:
        name = artifact.path.casefold() if is_loose(artifact) else artifact.path
        other = owners.setdefault(name, artifact)
        if other is not artifact:
            both = " and ".join(
                f"{item.source} ({item.shader.entry} {item.shader.target} {item.label()}".strip()
                + ")"
                for item in (other, artifact)
            )
            raise UsageError(
                f"{artifact.shader.place}: {both} have one output name, {artifact.path}: "
                "remove one, or tell them apart in `output`, as with {source}, {entry} or {variant}"
            )
