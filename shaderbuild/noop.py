"""Answers a build that has nothing to do, before anything heavy is imported.

A successful build leaves a stamp for its command line: all that it looked at, and what to print
next time. The stamp is in marshal's format, as importing anything else takes longer than the check.
"""

import marshal
import os
import sys

from shaderbuild import disk

_STAMPS_KEPT = 64

Observed = dict[str, tuple[disk.Signature | None, bytes]]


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
    observed: dict[str, Observed],
    out: str,
    err: str,
) -> None:
    """`names` are environment variables, and `observed` is by the folder its paths start at."""
    roots = []
    for root, seen in observed.items():
        trusted = {path: sign for path, (sign, _) in seen.items() if sign}
        others = {path: digest for path, (sign, digest) in seen.items() if not sign}
        roots.append((root, list(trusted), _fold(list(trusted.values())), others))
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


def _unchanged(root: str, paths: list[str], folded: bytes, others: dict[str, bytes]) -> bool:
    here = os.getcwd()
    os.chdir(root)  # short paths are quicker to look up
    try:
        for path, digest in others.items():
            data = disk.content(path)
            if (disk.MISSING if data is None else disk.digest(data)) != digest:
                return False
        return _fold(list(map(disk.signature_of, map(os.stat, paths)))) == folded
    finally:
        os.chdir(here)


def _fold(signatures: list[disk.Signature]) -> bytes:
    # Version 2 has no back-references, so equal lists give equal bytes.
    return disk.digest(marshal.dumps(signatures, 2))


def _environment(names: list[str]) -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if k.startswith("SHADERBUILD_") or k in names}


def _path(arguments: list[str]) -> str:
    key = (arguments, os.getcwd(), sys.version, sys.path, __file__, sys.stderr.isatty())
    return os.path.join(disk.cache_folder(), "stamps-1", disk.digest(ascii(key).encode()).hex())
