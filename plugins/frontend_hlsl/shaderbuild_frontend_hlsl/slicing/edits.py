"""What an edit to the start of a unit means for the shaders that start so."""

import difflib
import weakref
from typing import NamedTuple

from shaderbuild_frontend_hlsl.slicing.declarations import Declaration, Kind, Piece
from shaderbuild_frontend_hlsl.slicing.unit import Unit


class Edit(NamedTuple):
    touched: set[str]  # a slice that has none of these names stays as it is
    redeclared: set[str]  # later code that has none of these is kept, and compiles, as it was
    overloadable: set[str]  # and that declares no function by one of these names
    moved: dict[bytes, bytes]  # the lines of `origins` that change


class _Part:
    """A method, or the rest of a declaration."""

    def __init__(self, owner: Declaration, piece: Piece) -> None:
        self.text, self.lines = piece.text, piece.origin().encode().split(b"\n")[:-1]
        self.names = [piece.name] if piece.name else owner.names
        # What other code can depend on: of a plain function, not its body.
        outside = (owner.is_function(piece) and piece.head()) or piece.text
        self.key, self.words = "\0".join([*owner.names, outside]), {*outside.split()}
        self.kept_unnamed = owner.kept or owner.exported or owner.kind == Kind.RESOURCE


# Units share the declarations of their equal chunks.
_split: weakref.WeakKeyDictionary[Declaration, list[_Part]] = weakref.WeakKeyDictionary()


def between(old: Unit, new: Unit) -> Edit | None:
    """None if it may change a slice that names nothing it touches."""
    if _roots(old) != _roots(new):
        return None
    before, after = _parts(old), _parts(new)
    was, now = ([part.key for part in each] for each in (before, after))
    different, pairs = [], list[tuple[_Part, _Part]]()
    for kind, a, b, c, d in difflib.SequenceMatcher(None, was, now).get_opcodes():
        if kind == "equal":
            pairs += zip(before[a:b], after[c:d], strict=True)
        else:
            different += before[a:b] + after[c:d]
    rewritten = [part for pair in pairs if pair[0].text != pair[1].text for part in pair]
    if any(part.kept_unnamed for part in different + rewritten):
        return None
    if (moved := _moved([pair for pair in pairs if pair[0].text == pair[1].text])) is None:
        return None
    names = {name for part in different for name in part.names}
    touched = names.union(*(part.names for part in rewritten))
    names |= {name for name, _ in old.active.items() ^ new.active.items()}
    # Later code may define or specialise a template that the edit uses, or overload what it calls.
    instantiates = any(old.meaning.get(name) != new.meaning[name] for name in new.generic)
    keywords, called = ({"template"}, new.in_templates) if instantiates else (set(), set())
    return Edit(touched, _dependents({*before, *after}, names) | keywords, called, moved)


def _parts(unit: Unit) -> list[_Part]:
    parts = []
    for each in unit.declarations:
        if (found := _split.get(each)) is None:
            found = _split[each] = [_Part(each, piece) for piece in each.pieces if piece.text]
        parts += found
    return parts


def _moved(pairs: list[tuple[_Part, _Part]]) -> dict[bytes, bytes] | None:
    """None if one line of `origins` would go to two places."""
    moves = {move for old, new in pairs for move in zip(old.lines, new.lines, strict=True)}
    return {a: b for a, b in moves if a != b} if len(dict(moves)) == len(moves) else None


def _roots(unit: Unit) -> list[bytes]:
    return [unit.declarations[number].digest for number in unit.roots]


def _dependents(parts: set[_Part], names: set[str]) -> set[str]:
    """These names, and those of all that is declared in terms of them."""
    users: dict[str, list[str]] = {}
    for part in parts if names else ():
        for word in part.words:
            users.setdefault(word, []).extend(part.names)
    found, todo = set(), list(names)
    while todo:
        found.add(name := todo.pop())
        todo += users.pop(name, ())
    return found
