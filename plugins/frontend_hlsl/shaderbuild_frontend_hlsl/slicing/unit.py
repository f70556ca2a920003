"""A translation unit's declarations, linked by name, with the work on headers done once.

Preprocessed text is cut into chunks at its `#line` markers. Shaders that start with the same chunks
share what was worked out for them.
"""

import itertools
from collections.abc import Iterable, Iterator, Set

from shaderbuild import disk
from shaderbuild_frontend_hlsl.slicing import constants, idle
from shaderbuild_frontend_hlsl.slicing.declarations import Declaration, Kind, Piece, split
from shaderbuild_frontend_hlsl.tokens import Tokens, Unsliceable

_UNITS_REMEMBERED = 10  # by their size, which bounds a worker's memory
_LEAST_REMEMBERED = 500_000
_FOLDED = (constants.SCALAR, constants.DIVISOR)


class Link:
    """What one chunk adds to those before it. Declarations go by their number in the unit."""

    def __init__(self, context: bytes, late: tuple[int, bytes] = (0, b"")) -> None:
        self.context = context  # the digest of all that bears on later code without being named
        self.tail = ""  # a declaration that the next chunk goes on with
        self.declarations: list[Declaration] = []
        self.named: dict[str, tuple[int, ...]] = {}
        self.meaning: dict[str, bytes] = {}  # the digest of all that a name stands for
        self.shapes: dict[str, str] = {}  # of scalar constants and of numeric types
        # An initialiser that uses one of these must run. True for those that have operators.
        self.active: dict[str, bool] = {}
        self.in_templates: set[str] = set()
        self.generic: set[str] = set()  # templates, and all that leads to one
        self.instantiating: set[int] = set()  # declarations that use those
        self.late = late  # the last declaration that an earlier template names, and its fingerprint
        self.holders: set[str] = set()  # types that are resources or have one inside
        self.roots: list[int] = []
        self.plain: set[int] = set()  # constants that may be blanked: see `idle`
        self.unchecked: dict[int, bytes] = {}  # by fingerprint: all that decides if it compiles
        self.next: dict[str, Link] = {}


_starts: dict[bytes, Link] = {}
_parsed: dict[str, tuple[list[Declaration], str]] = {}
_weight = _largest = 0  # in characters of text


def _parse(text: str) -> tuple[list[Declaration], str]:
    global _weight
    _weight += len(text) // 8  # for the link that is being made
    if text not in _parsed:
        _weight += len(text)
        tokens = Tokens(text)
        declarations, rest = split(tokens)
        _parsed[text] = declarations, tokens.rest(rest) if rest < len(tokens.items) else ""
    return _parsed[text]


def _until_closed(tail: str, chunk: str, chunks: Iterator[str]) -> str:
    """Join the chunks of a long declaration, which would else be split again for each of them."""
    parts, depth = [], tail.count("{") - tail.count("}")
    for part in itertools.chain([chunk], chunks):
        parts.append(part)
        depth += part.count("{") - part.count("}")
        if depth <= 0 and (";" in part or "}" in part):
            break
    return "\n#line ".join(parts)


def _make_room(size: int) -> None:
    global _weight, _largest
    _largest = max(_largest, size)
    if _weight > max(_LEAST_REMEMBERED, _UNITS_REMEMBERED * _largest):
        _starts.clear()
        _parsed.clear()
        _weight = 0


class Unit(Link):
    """The sum of its links. `flags` is whatever else decides whether a declaration compiles."""

    def __init__(self, text: str, flags: bytes = b"") -> None:
        super().__init__(flags)
        _make_room(len(text))
        self.links: list[Link] = []
        link = _starts.get(flags) or _starts.setdefault(flags, Link(flags))
        chunks = iter(f"\n{text}".split("\n#line ")[1:])
        for chunk in chunks:
            if link.tail:
                chunk = _until_closed(link.tail, chunk, chunks)
            if "\n" not in chunk.rstrip():
                continue
            if chunk in link.next:
                link = link.next[chunk]
                self._add(link)
            else:
                link = link.next.setdefault(chunk, self._link(link, chunk))
            self.links.append(link)
        if link.tail:
            raise Unsliceable
        self.late = link.late

    def _add(self, link: Link) -> None:
        self.declarations += link.declarations
        self.named.update(link.named)
        self.meaning.update(link.meaning)
        self.shapes.update(link.shapes)
        self.active.update(link.active)
        self.generic |= link.generic
        self.instantiating |= link.instantiating
        self.in_templates |= link.in_templates
        self.holders |= link.holders
        self.roots += link.roots
        self.plain |= link.plain

    def _link(self, before: Link, chunk: str) -> Link:
        link = Link(before.context, before.late)
        link.declarations, link.tail = _parse(f"{before.tail}#line {chunk}")
        for number, each in enumerate(link.declarations, len(self.declarations)):
            known = sorted(self.meaning.keys() & each.all_uses)
            if self._note_effects(link, each, known):
                link.roots.append(number)
            if self._is_plain(each, known):
                link.plain.add(number)
                self.plain.add(number)
            self._note_meaning(link, number, each, known)
        self.declarations += link.declarations
        self.roots += link.roots
        return link

    def _note_effects(self, link: Link, each: Declaration, known: list[str]) -> bool:
        """What it does to a shader that does not name it. True if every slice must keep it."""
        uses = [self.active[name] for name in known if name in self.active]
        if each.constant and each.initialiser:
            named = frozenset((name, self.shapes.get(name, constants.UNKNOWN)) for name in known)
            runs = not constants.folds(each.type, each.initialiser, named)
        else:
            runs = bool(each.initialiser and uses)
        shape = constants.UNKNOWN if runs or each.kept else self._shape(each)
        operators = each.has_operator or any(uses)
        active = operators or (each.kind != Kind.TYPE and shape not in _FOLDED)
        for name in each.names:
            # Namespaces can give one name to different things.
            other = self.shapes.get(name, constants.UNKNOWN) if name in self.meaning else shape
            if shape != constants.UNKNOWN or name in self.shapes:
                link.shapes[name] = self.shapes[name] = (
                    shape if shape == other else constants.UNKNOWN
                )
            if active:
                link.active[name] = self.active[name] = operators or self.active.get(name, False)
        if each.kind == Kind.TYPE and (each.names_resource or self.holders & each.uses):
            link.holders.update(each.names)
            self.holders.update(each.names)
        return each.kept or runs

    def _is_plain(self, each: Declaration, known: list[str]) -> bool:
        if not (each.constant and idle.is_plain(each.pieces[0].text, known)):
            return False
        return all(number in self.plain for name in known for number in self.named[name])

    def _shape(self, each: Declaration) -> str:
        if each.type == "enum":
            return constants.ENUM
        shape = constants.built_in(each.type) or self.shapes.get(each.type, constants.UNKNOWN)
        if each.kind == Kind.TYPE:
            return shape
        scalar = each.constant and shape == constants.SCALAR_TYPE
        return constants.scalar(each.type, each.initialiser) if scalar else constants.UNKNOWN

    def _note_meaning(self, link: Link, number: int, each: Declaration, known: list[str]) -> None:
        """All that decides whether it compiles, and what that is worth to later declarations."""
        parts = [link.context, each.digest, *map(self.meaning.__getitem__, known)]
        fingerprint = link.unchecked[number] = disk.digest(b"".join(parts))
        # These complete what came before: a template sees what is declared after it, and a type
        # that was declared ahead may have been named since.
        late = not self.in_templates.isdisjoint(each.names)
        completes = each.kind == Kind.TYPE and not self.meaning.keys().isdisjoint(each.names)
        if late or completes or each.kind == Kind.CONTEXT:
            link.context = fingerprint
        if late and each.kind in (Kind.FUNCTION, Kind.TYPE):
            link.late = number, fingerprint
        if each.template:
            link.in_templates |= each.all_uses
            self.in_templates |= each.all_uses
        if instantiates := not self.generic.isdisjoint(known):
            link.instantiating.add(number)
            self.instantiating.add(number)
        if instantiates or each.template:
            link.generic.update(each.names)
            self.generic.update(each.names)
        for name in each.names:
            link.named[name] = self.named[name] = (*self.named.get(name, ()), number)
            link.meaning[name] = self.meaning[name] = fingerprint

    def idle_roots(self) -> set[int]:
        """The roots that have no effect on a shader which does not read them."""
        roots = {number: self.declarations[number] for number in self.roots}
        # An opaque declaration may hide a function that is named as an intrinsic is.
        opaque = (each for each in roots.values() if each.kind == Kind.CONTEXT)
        hidden = {name for each in opaque for name in idle.INTRINSICS & each.uses}
        return {number for number in self.plain & roots.keys() if not hidden & roots[number].uses}

    def fingerprints(self) -> Iterator[tuple[int, bytes]]:
        """Of the declarations that this worker has not yet seen to compile."""
        last, late = self.late
        for link in self.links:
            for number, fingerprint in link.unchecked.items():
                # A template is instantiated at the end of the unit.
                sees_late = number < last and number in link.instantiating
                yield number, fingerprint + late if sees_late else fingerprint

    def passed(self, numbers: Set[int]) -> None:
        """Those that use templates are asked about again, as the next unit may end otherwise."""
        for link in self.links:
            for number in (link.unchecked.keys() & numbers) - link.instantiating:
                del link.unchecked[number]


class Reach:
    """The declarations and methods that some roots lead to."""

    def __init__(self, unit: Unit, bodies: Set[int] | None = None) -> None:
        """With `bodies`, the other declarations are taken in outline."""
        self._unit, self._bodies = unit, bodies
        self.numbers: set[int] = set()
        self.names: set[str] = set()
        self._blank: set[int] = set()
        self._unused: dict[str, list[Piece]] = {}  # by name: methods of structs that were reached

    def add(self, numbers: Iterable[int], names: Iterable[str] = ()) -> None:
        named = self._unit.named
        found, uses = set(numbers) - self.numbers, set(names)
        while found or uses:
            self.numbers |= found
            for each in self._declarations(found):
                uses |= each.uses
                for method in each.methods:
                    if method.name in self.names:
                        uses |= method.uses
                    else:
                        self._unused.setdefault(method.name, []).append(method)
            new = uses - self.names
            self.names |= new
            found = {number for name in named.keys() & new for number in named[name]} - self.numbers
            called = [m for name in self._unused.keys() & new for m in self._unused.pop(name)]
            uses = set().union(*[method.uses for method in called])

    def add_idle(self, numbers: Iterable[int]) -> None:
        """Last of all: the constants that only these lead to lose their values."""
        read = set(self.numbers)
        self.add(numbers)
        self._blank = (self.numbers - read) & self._unit.plain

    def whole(self, number: int) -> bool:
        if number not in self.numbers or number in self._blank:
            return False
        return all(method.name in self.names for method in self._unit.declarations[number].methods)

    def pieces(self) -> list[Piece]:
        """In source order."""
        return [
            piece
            for each in self._declarations(sorted(self.numbers))
            for piece in each.pieces
            if not piece.name or piece.name in self.names
        ]

    def _declarations(self, numbers: Iterable[int]) -> list[Declaration]:
        every, bodies = self._unit.declarations, self._bodies
        if bodies is None:
            return [every[n].blanked if n in self._blank else every[n] for n in numbers]
        return [every[n] if n in bodies else every[n].outline for n in numbers]
