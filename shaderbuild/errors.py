"""The errors that users can fix."""


class UsageError(Exception):
    """A bad command line, manifest or set-up. It is shown without a traceback, with status 2."""


class BinaryError(UsageError):
    """A compiled artifact that is truncated, garbled or of another format."""


def near(word: str, known: list[str], likeness: float = 0.6) -> str | None:
    import difflib

    close = [each for each in known if each.casefold() == word.casefold()]
    return next(iter(close or difflib.get_close_matches(word, known, 1, likeness)), None)


def suggest(word: str, known: list[str]) -> str:
    """The second half of a message about an unknown word."""
    close = near(word, known)
    return f"did you mean `{close}`?" if close else f"use one of {', '.join(sorted(known))}"
