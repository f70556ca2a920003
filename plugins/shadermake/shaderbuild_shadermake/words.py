"""Flags as ShaderMake reads them, on its command line and in its config files."""

import getopt
import re
import shlex
from collections.abc import Sequence

from shaderbuild.errors import UsageError


class Flags:
    """`known` maps long names, with `=` if they take a value, to their letters or to ""."""

    def __init__(self, words: Sequence[str], known: dict[str, str], place: str) -> None:
        self.place = place
        letters = "".join(f"{c}:" if name.endswith("=") else c for name, c in known.items() if c)
        opposites = [f"no-{name}" for name in known if not name.endswith("=")]
        try:
            plain = [_without_value(word, known) for word in words]
            given, rest = getopt.gnu_getopt(plain, letters, [*known, *opposites])
        except getopt.GetoptError as error:
            raise UsageError(f"{place}: {error}") from None
        if rest:
            raise UsageError(f"{place}: `{rest[0]}` is neither a flag nor a flag's value")
        long = {f"-{letter}": name.rstrip("=") for name, letter in known.items()}
        self._values: dict[str, list[str]] = {}
        for flag, value in given:
            if flag.startswith("--no-"):
                self._values.pop(flag.removeprefix("--no-"), None)
            else:
                self._values.setdefault(long.get(flag, flag[2:]), []).append(value)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def last(self, name: str, default: str = "") -> str:
        return self._values.get(name, [default])[-1]

    def matching(self, name: str, default: str, pattern: str, wanted: str) -> str:
        value = self.last(name, default)
        if name in self and not re.fullmatch(pattern, value, re.ASCII):
            raise UsageError(f"{self.place}: --{name} is `{value}`: give {wanted}")
        return value

    def number(self, name: str, default: int) -> int:
        text = self.matching(name, str(default), r"\d{1,10}|0x[\da-fA-F]{1,8}", "a whole number")
        return int(text, 16 if "x" in text else 10)

    def shader_model(self, default: str) -> str:
        return self.matching("shaderModel", default, r"6_\d{1,4}", "6_0 or later, as DXC needs")

    def compiler_words(self, name: str) -> list[str]:
        """ShaderMake pastes these values into a shell's command line."""
        words = (word for value in self.all(name) for word in split(value, "\"'", self.place))
        return [word for word in words if word[1:] != "nologo"]  # which only dxc.exe takes


def _without_value(word: str, known: dict[str, str]) -> str:
    """ShaderMake ignores a switch's value: even `--binary=0` turns it on."""
    flag = word.partition("=")[0]
    return flag if flag[:2] == "--" and flag[2:].removeprefix("no-") in known else word


def split(text: str, quotes: str, place: str) -> list[str]:
    """A backslash is part of a path, never an escape."""
    if not any(quote in text for quote in quotes):
        return text.split()
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape, lexer.quotes = True, "", "", quotes
    try:
        return list(lexer)
    except ValueError:
        raise UsageError(f"{place}: a quotation mark is not closed") from None
