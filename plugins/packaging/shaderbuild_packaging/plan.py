"""Sorts artifacts into files: those whose template gives one name share that file."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from shaderbuild.api import Artifact, Group, Stage
from shaderbuild.errors import UsageError
from shaderbuild.naming import fill
from shaderbuild.project import MANIFEST, Project

_MAX_ALIGNMENT = 1 << 16
# An array of these would compile, with a byte in each element.
_WIDE = re.compile(r"(16|32|64)(_t)?$|\b(u?short|u?long|u?int|unsigned|[dq]?word)$", re.I)


def groups(project: Project, artifacts: Sequence[Artifact]) -> Iterator[Group]:
    yield from _headers(project, artifacts)
    yield from _blobs(project, artifacts)
    yield from _blob_headers(project, artifacts)
    yield from _packs(project, artifacts)


def _headers(project: Project, artifacts: Sequence[Artifact]) -> Iterator[Group]:
    symbols = _symbols(project, artifacts, "header", "symbol")
    for path, members in _by_name(fill(project, artifacts, "header")).items():
        _check_distinct("symbol", path, members, symbols.__getitem__)
        arrays = [(_c_type(item), symbols[item], [_blob_key(item)]) for item in members]
        yield _group("header", path, members, "arrays:binaries", arrays)


def _blobs(project: Project, artifacts: Sequence[Artifact]) -> Iterator[Group]:
    for path, members in _by_name(fill(project, artifacts, "blob")).items():
        yield _group("blob", path, members, "nvsp:run", _blob_keys("blob", path, members))


def _blob_headers(project: Project, artifacts: Sequence[Artifact]) -> Iterator[Group]:
    symbols = _symbols(project, artifacts, "blob_header", "blob_symbol")
    for path, members in _by_name(fill(project, artifacts, "blob_header")).items():
        blobs = _by_name({item: symbols[item] for item in members})
        arrays = [
            (_c_type(items[0]), symbol, _blob_keys("blob_symbol", path, items))
            for symbol, items in blobs.items()
        ]
        ordered = [item for items in blobs.values() for item in items]
        yield _group("blob_header", path, ordered, "arrays:blobs", arrays)


def _packs(project: Project, artifacts: Sequence[Artifact]) -> Iterator[Group]:
    alignment = project.options["pack_alignment"]
    if not 4 <= alignment <= _MAX_ALIGNMENT or alignment.bit_count() != 1:
        raise UsageError(
            f"{MANIFEST}: `pack_alignment` must be a power of two from 4 to {_MAX_ALIGNMENT}"
        )
    for path, members in _by_name(fill(project, artifacts, "pack")).items():
        _check_distinct("pack", path, members, _pack_key)
        entries = [(_pack_key(item), item.shader.stage) for item in members]
        yield _group("pack", path, members, "pack:run", (alignment, entries), ("reflection",))


def _group(
    key: str, path: str, members: list[Artifact], run: str, params: Any, wants: tuple[str, ...] = ()
) -> Group:
    stage = Stage(key, f"{__package__}.{run}", ("binary",), ("file",), params)
    return Group(
        f"{key}/{path}", stage, members, packages=True, outputs={"file": path}, wants=wants
    )


def _by_name(names: dict[Artifact, str]) -> dict[str, list[Artifact]]:
    sharing: dict[str, list[Artifact]] = {}
    for artifact, name in names.items():
        sharing.setdefault(name, []).append(artifact)
    return sharing


def _symbols(
    project: Project, artifacts: Sequence[Artifact], file_key: str, key: str
) -> dict[Artifact, str]:
    wanted = [item for item in artifacts if item.shader.options[file_key]]
    filled = fill(project, wanted, key)
    symbols = {item: re.sub(r"\W", "_", filled.get(item, ""), flags=re.ASCII) for item in wanted}
    for item, symbol in symbols.items():
        if not symbol.isidentifier():
            raise UsageError(
                f"{item.shader.place}: `{key}` gives `{symbol}`, which is no C name: "
                "start it with a letter"
            )
    return symbols


def _c_type(artifact: Artifact) -> str:
    name: str = artifact.shader.options["symbol_type"]
    if not re.fullmatch(r"[A-Za-z_][\w: ]*", name, re.ASCII) or _WIDE.search(name):
        raise UsageError(f"{artifact.shader.place}: `symbol_type` must name a C type of one byte")
    return name


def _blob_key(artifact: Artifact) -> str:
    # By name, as the reader sorts: sorting whole strings would put `A1=0` before `A=0`.
    return " ".join(f"{name}={value}" for name, value in sorted(artifact.defines.items()))


def _blob_keys(key: str, path: str, members: list[Artifact]) -> list[str]:
    _check_distinct(key, path, members, _blob_key)
    return [_blob_key(item) for item in members]


def _pack_key(artifact: Artifact) -> str:
    pairs = (word for pair in sorted(artifact.defines.items()) for word in pair)
    words = (artifact.source, artifact.shader.entry, artifact.shader.target, *pairs)
    return "".join(f"{word}\0" for word in words)


def _check_distinct(
    key: str, path: str, members: list[Artifact], look_up: Callable[[Artifact], str]
) -> None:
    for first, *others in _by_name({item: look_up(item) for item in members}).values():
        if others:
            raise UsageError(
                f"{others[0].shader.place}: in {path}, {first.path} and {others[0].path} could not "
                f"be told apart: add a field to `{key}`, such as {{target}}, {{entry}} or {{stage}}"
            )
