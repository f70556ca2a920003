"""Finds where a name is declared, to put a finding there. Binaries have no line numbers."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from shaderbuild.files import Reader
from shaderbuild_frontend_hlsl import bare

_INCLUDE = re.compile(r'#[ \t]*include[ \t]*["<]([^">\n]+)')


def find(
    files: Reader, sources: Sequence[str], include_dirs: Sequence[str], name: str
) -> tuple[str, int, int] | None:
    """File, line and column. It goes by the look of the text, and does not expand macros."""
    word = re.escape(name)
    declaration = re.compile(
        rf"(?:(?:(?<!return)(?<!else)(?<=[\w>]))\s+|>)({word})\s*[\[:;{{]"  # a resource
        rf"|:\s*((?i:{word})0?)\s*[;,)]"  # a semantic
    )
    for path, text in _texts(files, sources, include_dirs) if name else ():
        if found := declaration.search(text):
            before = text[: found.start(found.lastindex or 0)]
            return path, before.count("\n") + 1, len(before.rpartition("\n")[2].encode()) + 1
    return None


def _texts(
    files: Reader, sources: Sequence[str], include_dirs: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """The sources and then what they include, without comments."""
    paths = list(dict.fromkeys(sources))
    for path in paths:
        text = bare.lines(files.read(path) or b"", False)[0]
        yield path, text
        for name in _INCLUDE.findall(text):
            folders = posixpath.dirname(path), *include_dirs
            tried = (
                posixpath.normpath(posixpath.join(f, name.replace("\\", "/"))) for f in folders
            )
            included = next((each for each in tried if files.read(each) is not None), path)
            if included not in paths:
                paths.append(included)
