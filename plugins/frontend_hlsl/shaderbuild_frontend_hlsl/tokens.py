"""Preprocessed text as tokens that know which line they came from."""

import bisect
import codecs
import itertools
import re

# A member's name is one token with its dot, unless it may be called: so it never passes for a
# global of the same name.
TOKEN = re.compile(
    r"""[^\W\d][\w$]*|[(){}\[\];,]|\.?\d(?:[eEpP][+-]|[\w.\#])*|\.[^\W\d][\w$]*+(?!\s*(?:[(<]|$))
    |"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|<<=|>>=|\.\.\.|->|::|\+\+|--|<<|>>|&&|\|\|
    |[-+*/%&|^!=<>]=|\$[\w$]*|\S""",
    re.VERBOSE,
)
_MARKER = re.compile(r'#line (\d+) "(.*)"')
_LITERAL_PRAGMA = re.compile(r'.*(pack_matrix\s*\(\s*(row|column)_major|\(\s*"[^"]*")\s*\)\s*')
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Unsliceable(Exception):
    """The text has something that only the original's compile is sure to get right."""


class Unfinished(Exception):
    """The text ends inside a declaration."""


class Tokens:
    """A pragma is one token. Lines before the first `#line` marker have no file."""

    def __init__(self, text: str) -> None:
        self.items: list[str] = []
        self._starts: list[int] = []  # of each line that has tokens
        self._places: list[tuple[str, int]] = []
        self._lines: list[str] = []
        self._rows: list[int] = []
        self.pragmas: list[int] = []
        file, number = "", 0
        for row, line in enumerate(text.split("\n")):
            number += 1
            if line.lstrip(" ").startswith("#"):
                if marker := _MARKER.fullmatch(line):
                    file, number = marker[2], int(marker[1]) - 1
                    continue
                found = [_pragma(line.strip())]
                self.pragmas.append(len(self.items))
            elif not (found := TOKEN.findall(line)):
                continue
            self._starts.append(len(self.items))
            self._places.append((file, number))
            self._lines.append(line)
            self._rows.append(row)
            self.items += found

    def close(self, index: int) -> int:
        """The index just past the bracket that closes the one at `index`."""
        items, opener = self.items, self.items[index]
        closer, depth = _CLOSERS[opener], 0
        while True:
            try:
                end = items.index(closer, index)
            except ValueError:
                raise Unfinished from None
            depth += items[index:end].count(opener) - 1
            index = end + 1
            if not depth:
                return index

    def pragmas_in(self, start: int, end: int) -> list[int]:
        return self.pragmas[
            bisect.bisect_left(self.pragmas, start) : bisect.bisect_left(self.pragmas, end)
        ]

    def lines(self, start: int, end: int) -> list[tuple[int, int]]:
        """A range of tokens cut so that each pragma has a line to itself."""
        cuts = [start, *(cut for at in self.pragmas_in(start, end) for cut in (at, at + 1)), end]
        return [(a, b) for a, b in itertools.pairwise(cuts) if a < b]

    def origin(self, start: int, end: int) -> str:
        """Tab-separated: `"FILE` where the file changes, else `LINE FIRST`.

        FIRST is the place of that line's first token in the range, negative if it lies before it.
        """
        words, last = [], None
        for at in range(
            bisect.bisect(self._starts, start) - 1, bisect.bisect_left(self._starts, end)
        ):
            file, number = self._places[at]
            if file != last:
                words.append(f'"{(last := file)}')
            words.append(f"{number} {self._starts[at] - start}")
        return "\t".join(words)

    def place(self, index: int) -> tuple[str, int, int, int]:
        """A token's file and line by the markers, then its row and column in the text, from 0."""
        at = bisect.bisect(self._starts, index) - 1
        found = itertools.islice(TOKEN.finditer(self._lines[at]), index - self._starts[at], None)
        return *self._places[at], self._rows[at], next(found).start()

    def rest(self, start: int) -> str:
        """The text from a token on, with markers."""
        parts = []
        for at in range(bisect.bisect(self._starts, start) - 1, len(self._starts)):
            file, number = self._places[at]
            line = self._lines[at]
            if self._starts[at] < start:
                line = line[self.place(start)[3] :]
            parts.append(f'#line {number} "{file}"\n{line}\n')
        return "".join(parts)


def file_named(marker: str) -> str:
    """A marker spells it as a C string."""
    return codecs.escape_decode(marker.encode())[0].decode(errors="replace")


def reads_macros(text: str) -> bool:
    """Whether a pragma may take a macro, which only the compiler expands."""
    pragmas = re.findall(r"#pragma[ \t]+(?:pack|message|unroll|clang loop).*", text)
    return not all(map(_LITERAL_PRAGMA.fullmatch, pragmas))


def _pragma(line: str) -> str:
    if not line.startswith("#pragma") or reads_macros(line):
        raise Unsliceable
    return line
