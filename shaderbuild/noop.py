"""Answers a build that has nothing to do, before anything heavy is imported.

A successful build leaves a stamp for its command line: all that it looked at, and what to print
next time. The stamp is in marshal's format, as importing anything else takes longer than the check.
"""

import marshal
import os
import sys

from shaderbuild import disk

_STAMPS_KEPT = 64
_MOST_SAVED = 16  # files that every later no-op would read again

Views = dict[str, dict[str, bytes]]
"""For the files that matter only through views, each view's digest."""

Readable = list[tuple[str, disk.Signature | None, dict[str, bytes]]]
"""Files that are read if their metadata does not vouch for them, with their digests by view."""


def replay(arguments: list[str]) -> bool:
    """Print the last build's answer if nothing it depended on has changed."""
    try:
        with open(_path(arguments), "rb") as file:
            checksum, data = file.read(16), file.read()
        if disk.digest(data) != checksum:
            return False
        names, environment, link, roots, out, err = marshal.loads(data)
        if environment != _environment(names) or os.path.realpath(link[0]) != link[1]:
            return False
        if not all(_unchanged(*root) for root in roots):
            return False
    except OSError:
        return False
    sys.stderr.write(err)
    sys.stdout.write(out)
    return True


def stamp(
    arguments: list[str],
    folder: str,
    names: list[str],
    observed: list[tuple[str, disk.Known, Views]],
    out: str,
    err: str,
) -> None:
    """`names` are environment variables. `observed` is by the folder that its paths start at."""
    roots = [_root(*each) for each in observed]
    link = (folder, os.path.realpath(folder))
    data = marshal.dumps((names, _environment(names), link, roots, out, err))
    path = _path(arguments)
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(disk.digest(data) + data)
        stamps = sorted(os.scandir(os.path.dirname(path)), key=lambda item: item.stat().st_mtime)
        for old in stamps[:-_STAMPS_KEPT]:
            os.remove(old)
    except OSError:
        pass  # The next build takes the long way.


def _root(root: str, seen: disk.Known, views: Views) -> tuple[str, list[str], bytes, Readable]:
    trusted, readable = {}, []
    for path, (sign, digest) in seen.items():
        if sign and path not in views:
            trusted[path] = sign
        else:
            readable.append((path, sign, {"": digest, **views.get(path, {})}))
    return root, list(trusted), _fold(list(trusted.values())), readable


def _unchanged(root: str, paths: list[str], folded: bytes, readable: Readable) -> bool:
    here = os.getcwd()
    os.chdir(root)  # short paths are quicker to look up
    try:
        doubted = [each for each in readable if not each[1] or each[1] != disk.metadata(each[0])]
        return (
            sum(bool(sign) for _, sign, _ in doubted) <= _MOST_SAVED
            and all(_holds(path, digests) for path, _, digests in doubted)
            and _fold(list(map(disk.signature_of, map(os.stat, paths)))) == folded
        )
    finally:
        os.chdir(here)


def _holds(path: str, digests: dict[str, bytes]) -> bool:
    """Whether a file is the same, whole or in every view that was used."""
    data = disk.content(path)
    if digests[""] == (disk.MISSING if data is None else disk.digest(data)):
        return True
    if data is None or len(digests) == 1:
        return False
    try:
        return all(disk.digest(disk.viewed(v, data)) == digests[v] for v in digests if v)
    except Exception:
        return False  # a plugin file's view, or a broken one


def _fold(signatures: list[disk.Signature]) -> bytes:
    # Version 2 has no back-references, so equal lists give equal bytes.
    return disk.digest(marshal.dumps(signatures, 2))


def _environment(names: list[str]) -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if k.startswith("SHADERBUILD_") or k in names}


def _path(arguments: list[str]) -> str:
    key = (arguments, os.getcwd(), sys.version, sys.path, __file__, sys.stderr.isatty())
    return os.path.join(disk.cache_folder(), "stamps-2", disk.digest(ascii(key).encode()).hex())
