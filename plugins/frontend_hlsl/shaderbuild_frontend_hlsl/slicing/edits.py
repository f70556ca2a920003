"""What an edit to the start of a unit means for the shaders that start so."""

import difflib
from typing import NamedTuple

from shaderbuild_frontend_hlsl.slicing.declarations import Declaration, Kind, Piece
from shaderbuild_frontend_hlsl.slicing.unit import Unit


class Edit(NamedTuple):
    touched: set[str]  # a slice that has none of these names stays as it is
    redeclared: set[str]  # later code that has none of these is kept, and compiles, as it was
    overloadable: set[str]  # and that declares no function by one of these names
    moved: dict[bytes, bytes]  # the lines of `origins` that change


class _Part(NamedTuple):
    owner: Declaration
    piece: Piece
    names: list[str]
    outside: str  # what other code can depend on: of a plain function, not its body


def between(old: Unit, new: Unit) -> Edit | None:
    """None if it may change a slice that names nothing it touches."""
    before, after = _parts(old), _parts(new)
    was, now = ([(*part.owner.names, part.outside) for part in each] for each in (before, after))
    different, rewritten, moved = [], [], dict[bytes, bytes]()
    for kind, a, b, c, d in difflib.SequenceMatcher(None, was, now).get_opcodes():
        if kind != "equal":
            different += before[a:b] + after[c:d]
            continue
        for first, second in zip(before[a:b], after[c:d], strict=True):
            if first.piece.text != second.piece.text:
                rewritten += [first, second]
                continue
            lines = (part.piece.origin().encode().split(b"\n") for part in (first, second))
            if any(moved.setdefault(x, y) != y for x, y in zip(*lines, strict=True)):
                return None
    if any(_kept_unnamed(part.owner) for part in different + rewritten):
        return None
    if _roots(old) != _roots(new):
        return None
    names = {name for part in different for name in part.names}
    touched = names.union(*(part.names for part in rewritten))
    names |= {name for name, _ in old.active.items() ^ new.active.items()}
    # Later code may define or specialise a template that the edit uses, or overload what it calls.
    instantiates = any(old.meaning.get(name) != new.meaning[name] for name in new.generic)
    keywords, called = ({"template"}, new.in_templates) if instantiates else (set(), set())
    moved = {line: to for line, to in moved.items() if line != to}
    return Edit(touched, _dependents(before + after, names) | keywords, called, moved)


def _parts(unit: Unit) -> list[_Part]:
    return [
        _Part(each, piece, [piece.name] if piece.name else each.names, _outside(each, piece))
        for each in unit.declarations
        for piece in each.pieces
        if piece.text
    ]


def _outside(owner: Declaration, piece: Piece) -> str:
    return (owner.is_function(piece) and piece.head()) or piece.text


def _kept_unnamed(each: Declaration) -> bool:
    """Whether a slice may keep it though nothing names it."""
    return each.kept or each.exported or each.kind == Kind.RESOURCE


def _roots(unit: Unit) -> list[bytes]:
    return [unit.declarations[number].digest for number in unit.roots]


def _dependents(parts: list[_Part], names: set[str]) -> set[str]:
    """These names, and those of all that is declared in terms of them."""
    users: dict[str, list[str]] = {}
    for part in parts if names else ():
        for word in {*part.outside.split()}:
            users.setdefault(word, []).extend(part.names)
    found, todo = set(), list(names)
    while todo:
        found.add(name := todo.pop())
        todo += users.pop(name, ())
    return found
