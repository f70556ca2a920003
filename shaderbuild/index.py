"""The format of index.json: its entries, its text, and what one found on disk says is ours."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from shaderbuild import disk
from shaderbuild.api import Artifact
from shaderbuild.errors import UsageError
from shaderbuild.files import Files
from shaderbuild.naming import INDEX_VERSION, is_inside, is_loose
from shaderbuild.project import MANIFEST

_KEYS = {"source", "entry", "stage", "target", "defines", "digest"}  # of every artifact's entry
_NOT_FILES = {"name", *_KEYS}
_TAKEN = {"path", *_NOT_FILES}
_START = b'{"version":%d,'


class Published(Struct, array_like=True, gc=False):
    entry: bytes  # in index.json
    files: dict[str, bytes]  # digests by path


class Claim(NamedTuple):
    name: str
    entry: bytes
    files: dict[str, bytes]  # their digests now
    holds: bool  # whether the files bear the entry out


def of_artifact(
    artifact: Artifact, products: dict[str, bytes], templates: dict[str, str]
) -> Published:
    """`templates` holds the path of each product to publish, apart from the binary."""
    shader, binary, loose = artifact.shader, products["binary"], is_loose(artifact)
    wanted = shader.options["publish"]
    templates = {k: v for k, v in templates.items() if wanted.get(k, True)}
    paths, files = _placed(
        products, templates, {artifact.path.casefold(): "binary"} if loose else {}
    )
    if loose:
        # Last, so that whoever sees the new binary finds what goes with it.
        files[artifact.path] = binary
    entry = {
        "source": artifact.source,
        "entry": shader.entry,
        "stage": shader.stage,
        "target": shader.target,
        "defines": artifact.defines,
        "path" if loose else "name": artifact.path,
        "digest": binary.hex(),
        **paths,
    }
    return Published(msgspec.json.encode(entry), files)


def of_group(name: str, products: dict[str, bytes], templates: dict[str, str]) -> Published | None:
    """None for one that only checks."""
    paths, files = _placed(products, templates, {})
    return Published(msgspec.json.encode({"name": name, **paths}), files) if files else None


def _placed(
    products: dict[str, bytes], templates: dict[str, str], owners: dict[str, str]
) -> tuple[dict[str, str], dict[str, bytes]]:
    """Paths by product, and digests by path. `owners` has the products at case-folded paths."""
    paths, files = {}, {}
    for product, template in templates.items():
        digest = products.get(product, b"")
        path = paths[product] = template.replace("{digest}", digest.hex())
        if not digest or not is_inside(path):
            raise ValueError(f"`{product}` was not made, or {path} is outside the output folder")
        if product in _TAKEN:
            raise ValueError(f"`{product}` is a key of the index: rename the product")
        if products[other := owners.setdefault(path.casefold(), product)] != digest:
            raise ValueError(f"`{other}` and `{product}` have different bytes at {path}")
        files[path] = digest
    return paths, files


def text(artifacts: list[bytes], groups: list[bytes], project: str) -> bytes:
    """An entry a line. Entries stay encoded, as a save changes few of many."""
    data = (_START + b'"artifacts":[\n%b\n]') % (INDEX_VERSION, b",\n".join(artifacts))
    if groups:
        data += b',"groups":[\n%b\n]' % b",\n".join(groups)
    if project:
        data += b',"project":' + msgspec.json.encode(project)
    return data + b"}\n"


def read(files: Files, name: str, project: str, last: bytes) -> dict[str, Any]:
    """Empty if it is damaged. One that is somebody else's is refused.

    `last` is the digest of the one that we last wrote there, if we know of any.
    """
    path = files.full(name)
    try:
        index = msgspec.json.decode(data := disk.content(path) or b"")
    except (msgspec.DecodeError, UnicodeError):
        return {}
    version = index.get("version") if isinstance(index, dict) else None
    if isinstance(version, int) and version > INDEX_VERSION and not _flipped(data, version, last):
        raise UsageError(
            f"{path} is from a newer shaderbuild or another tool: upgrade, or delete it"
        )
    if not _is_ours(index):
        if last:
            return {}
        raise UsageError(f"{path} is not shaderbuild's: move it, or choose another `out`")
    other = str(index.get("project", project))
    if other != project and os.path.exists(files.full(f"{other}/{MANIFEST}")):
        raise UsageError(
            f"{path} belongs to the project at {os.path.normpath(files.full(other))}: "
            "give each its own `out`, or delete that file to take the folder over"
        )
    return dict(index)


def claims(files: Files, index: dict[str, Any], journal: bytes) -> Iterator[Claim]:
    """The entries of an index and then those of a journal."""
    lists = [index.get("artifacts"), index.get("groups"), [*map(_json, journal.split(b"\n"))]]
    for entry in (e for each in lists if isinstance(each, list) for e in each):
        name = entry.get("path", entry.get("name")) if isinstance(entry, dict) else None
        if not isinstance(name, str):
            continue
        paths = [v for k, v in entry.items() if k not in _NOT_FILES and isinstance(v, str)]
        found = {path: files.digest(path) for path in paths if is_inside(path)}
        digest = found.get(name, b"").hex() if "path" in entry else entry.get("digest")
        holds = bool(name) and all(found.values()) and entry.get("digest", digest) == digest
        yield Claim(name, msgspec.json.encode(entry), found, holds)


def _flipped(data: bytes, version: int, last: bytes) -> bool:
    """Whether it is the index that we wrote, but for one bit of its version."""
    mended = data.replace(_START % version, _START % INDEX_VERSION, 1)
    return (version ^ INDEX_VERSION).bit_count() == 1 and disk.digest(mended) == last


def _is_ours(index: Any) -> bool:
    """One sound entry shows it, whatever has happened to the rest."""
    if not isinstance(index, dict):
        return False
    entries = (entry for value in index.values() if isinstance(value, list) for entry in value)
    empty = (index.get("version"), index.get("artifacts")) == (INDEX_VERSION, [])
    return empty or any(isinstance(entry, dict) and entry.keys() >= _KEYS for entry in entries)


def _json(text: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError):
        return {}
