"""Splits tokens into declarations, and says of each what it names, uses and needs.

This is no HLSL parser. It knows the outline of a few kinds of declaration, and whatever it does
not know is opaque: always kept, along with all that it mentions.
"""

import copy
import enum
import functools
import itertools
import re
from typing import NamedTuple

from shaderbuild import disk
from shaderbuild_frontend_hlsl.slicing import constants, idle
from shaderbuild_frontend_hlsl.tokens import Tokens, Unfinished, Unsliceable

_RESOURCE = re.compile(
    r"(RW|RasterizerOrdered|Feedback)?(Texture([123]D|Cube)(MS)?(Array)?|(Structured|ByteAddress)?Buffer)"
    r"|(Append|Consume)StructuredBuffer|Sampler(Comparison)?State|sampler|(Constant|Texture)Buffer"
    r"|RaytracingAccelerationStructure"
)
_ASSIGNMENT = re.compile(r"\+\+|--|([-+*/%&|^]|<<|>>)=")
_PLAIN_ATTRIBUTES = {"binding", "counter_binding", "image_format"}
_WITHOUT_DESCRIPTOR = {"push_constant", "constant_id", "shader_record_ext", "shader_record_nv"}
_RECORDS = ("struct", "class", "interface")


class Kind(enum.Enum):
    FUNCTION = enum.auto()
    TYPE = enum.auto()
    STATIC = enum.auto()  # or groupshared
    RESOURCE = enum.auto()
    UNIFORM = enum.auto()  # any other global: always kept
    CONTEXT = enum.auto()  # a pragma, the edge of a namespace, or something opaque: always kept


_HOLDING = (Kind.TYPE, Kind.UNIFORM)


class Piece:
    """A run of tokens that stays or goes whole. A method has a name."""

    __slots__ = ("_origin", "_ranges", "_tokens", "name", "text", "uses")

    def __init__(self, tokens: Tokens, start: int, end: int, name: str = "") -> None:
        self._tokens, self._ranges, self._origin = tokens, tokens.lines(start, end), ""
        self.name = name
        self.text = "".join([" ".join(tokens.items[a:b]) + "\n" for a, b in self._ranges])
        self.uses = set(tokens.items[start:end])

    def head(self) -> str | None:
        """A function's text before its body, if it plainly has one."""
        head, brace, _ = self.text.partition("{")
        return head if brace and head.count("(") == head.count(")") else None

    def outline(self) -> "Piece":
        if (head := self.head()) is None:
            return self
        piece = copy.copy(self)
        piece.text, piece.uses = head + "{ for ( ; ; ) ; }\n", set(head.split())
        return piece

    def origin(self) -> str:
        """A line for each line of `text`."""
        if not self._origin:
            self._origin = "".join([self._tokens.origin(a, b) + "\n" for a, b in self._ranges])
        return self._origin


class Declaration:
    # Most declarations are of the plainest sort.
    kept = False  # whatever reaches it
    exported = False  # kept in a library
    initialiser = ""  # a static's
    constant = False  # a static that is const
    type = ""  # the last word of its type, unless it is a static or a typedef array; or "enum"
    template = False
    has_operator = False
    implicit_dxil = implicit_spirv = False  # the compiler chooses its binding

    def __init__(self, kind: Kind, names: list[str], pieces: list[Piece]) -> None:
        self.kind, self.names, self.pieces = kind, names, pieces
        self.methods = [piece for piece in pieces if piece.name]
        if len(pieces) == 1:
            self.uses = self.all_uses = pieces[0].uses
        else:
            self.uses = set().union(*(piece.uses for piece in pieces if not piece.name))
            self.all_uses = self.uses.union(*(method.uses for method in self.methods))
        self.digest = disk.digest("".join([piece.text for piece in pieces]).encode())
        self.names_resource = kind in _HOLDING and any(map(_RESOURCE.fullmatch, self.uses))
        if kind in (Kind.UNIFORM, Kind.CONTEXT):
            self.kept = True

    def is_function(self, piece: Piece) -> bool:
        """Whether it is a function or a method whose body no other code depends on."""
        return not self.template and (bool(piece.name) or self.kind == Kind.FUNCTION)

    @functools.cached_property
    def outline(self) -> "Declaration":
        """With those bodies emptied."""
        if not any(map(self.is_function, self.pieces)):
            return self
        pieces = [piece.outline() if self.is_function(piece) else piece for piece in self.pieces]
        return Declaration(self.kind, self.names, pieces)

    @functools.cached_property
    def blanked(self) -> "Declaration":
        """A constant without its value."""
        piece = copy.copy(self.pieces[0])
        piece.text = idle.blanked(piece.text)
        return Declaration(self.kind, self.names, [piece])


class Head(NamedTuple):
    """A declaration up to the first token that shows its kind."""

    words: list[str]  # outside all brackets
    attributes: list[str]
    stop: int


def split(tokens: Tokens) -> tuple[list[Declaration], int]:
    """The whole declarations, and the index at which an unfinished one starts."""
    found, start = [], 0
    try:
        while start < len(tokens.items):
            declaration, end = _declaration(tokens, start)
            if tokens.pragmas_in(start, end) and declaration.kind != Kind.CONTEXT:
                declaration = _opaque(tokens, start, end)
            found.append(declaration)
            start = end
    except (Unfinished, IndexError):
        pass
    return found, start


def _declaration(tokens: Tokens, start: int) -> tuple[Declaration, int]:
    items = tokens.items
    first = items[start]
    if first in ("}", ";") or first[0] == "#" or (first == "namespace" and items[start + 2] == "{"):
        end = start + (3 if first == "namespace" else 1)
        # A stray `;` is harmless, and nothing names it.
        kind = Kind.TYPE if first == ";" else Kind.CONTEXT
        return Declaration(kind, [], [Piece(tokens, start, end)]), end
    head = head_of(tokens, start)
    words, stop = head.words, items[head.stop]
    if "operator" in words:
        raise Unsliceable
    block = words[:1] in (["cbuffer"], ["tbuffer"])
    end = _end(tokens, head.stop, braces_end=block or stop == "(")
    if len(words) < 2 and words != ["enum"]:
        declaration = None
    elif stop == "(":
        declaration = _function(tokens, start, head, end)
    elif block:
        declaration = _buffer(tokens, start, head, end)
    elif words[0] == "typedef":
        declaration = _typedef(tokens, start, head, end)
    elif words[0] == "enum" or (words[0] in _RECORDS and len(words) == 2):
        declaration = _type(tokens, start, head, end)
    else:
        declaration = _variable(tokens, start, head, end)
    if declaration is None:
        return _opaque(tokens, start, end), end
    declaration.template = "template" in declaration.all_uses
    return declaration, end


def head_of(tokens: Tokens, index: int) -> Head:
    items, depth = tokens.items, 0
    words: list[str] = []
    attributes: list[str] = []
    while True:
        item = items[index]
        if item == "[" or (item == "(" and depth):
            end = tokens.close(index)
            attributes += items[index:end] if item == "[" and not depth and len(words) < 2 else ()
            index = end
            continue
        if item in ("{", "}", ";") or (not depth and item in ("(", "=", ":", ",")):
            return Head(words, attributes, index)
        if item in ("<", ">", ">>"):
            depth += 1 if item == "<" else -len(item)
        elif not depth and item not in ("template", "::"):
            words.append(item)
            if item == "operator":
                while items[index] != "(":
                    index += 1
                return Head(words, attributes, index)
        index += 1


def _end(tokens: Tokens, index: int, braces_end: bool) -> int:
    items = tokens.items
    while (item := items[index]) != ";":
        if item == "}":
            raise Unsliceable
        index = tokens.close(index) if item in ("(", "{") else index + 1
        if item == "{" and braces_end:
            return index
    return index + 1


def _opaque(tokens: Tokens, start: int, end: int) -> Declaration:
    declaration = Declaration(Kind.CONTEXT, [], [Piece(tokens, start, end)])
    declaration.uses.update(_quoted(tokens.items[start:end]))
    # It may declare a global, unless it is plainly something else.
    harmless = tokens.items[start] in ("typedef", "using", "_Static_assert")
    declaration.implicit_dxil = declaration.implicit_spirv = not harmless
    return declaration


def _quoted(items: list[str]) -> list[str]:
    """Names in strings, as in [patchconstantfunc("name")]."""
    return [item[1:-1].rpartition("::")[2] for item in items if item[0] == '"']


def _function(tokens: Tokens, start: int, head: Head, end: int) -> Declaration | None:
    items = tokens.items
    after = tokens.close(head.stop)
    if items[after] not in ("{", ";", ":", "const") or head.words[0] in ("typedef", "using"):
        return None
    if items[end - 1] == ";" and ("," in items[after:end] or items[head.stop + 1][0].isdigit()):
        return None
    declaration = Declaration(Kind.FUNCTION, head.words[-1:], [Piece(tokens, start, end)])
    declaration.uses.update(_quoted(head.attributes))
    declaration.kept = "export" in head.words
    declaration.exported = bool(head.attributes) or "extern" in head.words
    return declaration


def _typedef(tokens: Tokens, start: int, head: Head, end: int) -> Declaration | None:
    if "{" in tokens.items[start:end] or tokens.items[head.stop] != ";":
        return None
    declaration = Declaration(Kind.TYPE, head.words[-1:], [Piece(tokens, start, end)])
    declaration.type = _type_word(tokens, head)
    return declaration


def _type_word(tokens: Tokens, head: Head) -> str:
    array = tokens.items[head.stop - 1] == "]"
    return "" if array else "".join([word for word in head.words[:-1] if word != "const"][-1:])


def _type(tokens: Tokens, start: int, head: Head, end: int) -> Declaration | None:
    items, words = tokens.items, head.words
    if items[head.stop] == ";":
        forward = len(words) == 2
        return Declaration(Kind.TYPE, words[1:], [Piece(tokens, start, end)]) if forward else None
    if "{" not in items[head.stop : end]:
        return None
    body = items.index("{", head.stop)
    if tokens.close(body) != end - 1:
        return None  # it declares a variable too
    if words[0] == "enum":
        return _enum(tokens, start, head, end)
    pieces, rest = [], start
    # An interface, or what may implement one, needs every method. A template's are declared
    # again for each use, and may clash only there.
    if words[0] != "interface" and items[start] != "template" and body == head.stop:
        for first, member, last in _members(tokens, body + 1, end - 2):
            if (
                items[member.stop] == "("
                and len(member.words) > 1
                and "operator" not in member.words
            ):
                pieces += [Piece(tokens, rest, first), Piece(tokens, first, last, member.words[-1])]
                rest = last
    declaration = Declaration(Kind.TYPE, words[1:], [*pieces, Piece(tokens, rest, end)])
    declaration.has_operator = "operator" in declaration.all_uses
    return declaration


def _enum(tokens: Tokens, start: int, head: Head, end: int) -> Declaration:
    items = tokens.items
    members = [items[at + 1] for at in range(head.stop, end - 2) if items[at] in ("{", ",")]
    names = [n for n in head.words[1:] + members if n.isidentifier() and n not in _RECORDS]
    declaration = Declaration(Kind.TYPE, names, [Piece(tokens, start, end)])
    declaration.type = "enum"
    return declaration


def _members(tokens: Tokens, index: int, end: int) -> list[tuple[int, Head, int]]:
    members = []
    while index < end:
        head = head_of(tokens, index)
        after = _end(tokens, head.stop, braces_end=tokens.items[head.stop] == "(")
        if after > end:
            raise Unsliceable  # its brackets cross
        members.append((index, head, after))
        index = after
    return members


def _buffer(tokens: Tokens, start: int, head: Head, end: int) -> Declaration | None:
    items = tokens.items
    if items[end - 1] != "}":
        return None
    body = items.index("{", head.stop)
    if not {"{", "static", "groupshared", "typedef"}.isdisjoint(items[body + 1 : end]):
        return None
    names = head.words[1:]
    for _, member, last in _members(tokens, body + 1, end - 1):
        if items[member.stop] == "(" or any(map(_RESOURCE.fullmatch, member.words)):
            return None
        names += member.words[-1:] + _further_names(tokens, member.stop, last)
    declaration = Declaration(Kind.RESOURCE, names, [Piece(tokens, start, end)])
    return _bound(declaration, head, items[head.stop : body], 1)


def _variable(tokens: Tokens, start: int, head: Head, end: int) -> Declaration | None:
    items, words = tokens.items, head.words
    if (
        items[head.stop] == "{"
        or words[0] in ("using", "namespace")
        or not words[-1].isidentifier()
    ):
        return None
    if not {*_RECORDS, "enum", "template"}.isdisjoint(items[start:end]):
        return None
    names = words[-1:] + _further_names(tokens, head.stop, end)
    rest, pieces = items[head.stop : end], [Piece(tokens, start, end)]
    member = items[head.stop - 2] == "::"
    if ("static" in words or "groupshared" in words) and not member:
        declaration = Declaration(Kind.STATIC, names, pieces)
        declaration.constant = "const" in words
        declaration.type = _type_word(tokens, head)
        if "=" in rest:
            declaration.initialiser = " ".join(rest[rest.index("=") + 1 : -1])
        declaration.kept = bool(head.attributes) or (not declaration.constant and _runs_code(rest))
        declaration.kept |= "precise" in words  # which spreads to all that it is computed from
        declaration.exported = "static" not in words
        return declaration
    resource = _RESOURCE.fullmatch(words[-2]) and "=" not in rest
    declaration = Declaration(Kind.RESOURCE if resource else Kind.UNIFORM, names, pieces)
    declaration.type = words[-2]
    declaration.uses.update(_quoted(rest))  # a subobject names a library's functions
    # `register(c0)` places a uniform within $Globals, and does not bind that.
    return _bound(declaration, head, rest if resource else [], len(names))


def _further_names(tokens: Tokens, index: int, end: int) -> list[str]:
    items, names = tokens.items, []
    while index < end:
        if items[index] == "," and items[index + 1].isidentifier():
            names.append(items[index + 1])
        index = tokens.close(index) if items[index] in ("(", "[", "{") else index + 1
    return names


def _runs_code(initialiser: list[str]) -> bool:
    """A second `=` counts, even where it belongs to a second declarator."""
    items = set(initialiser)
    if "." in items or initialiser.count("=") > 1 or any(map(_ASSIGNMENT.fullmatch, items)):
        return True
    calls = {a for a, b in itertools.pairwise(initialiser) if b == "(" and a.isidentifier()}
    return not all(map(constants.built_in, calls))


def _bound(declaration: Declaration, head: Head, rest: list[str], count: int) -> Declaration:
    text = " ".join(rest)
    registers = len(re.findall(r": register \( [btsuBTSU]\d+ (?:, space\d+ )?\)", text))
    if count > 1 and ") : register" in text:
        registers = 0  # one declarator has two, so another may have none
    named = set(re.findall(r":: (\w+)", " ".join(head.attributes)))
    declaration.kept |= not named <= _PLAIN_ATTRIBUTES or (bool(head.attributes) and not named)
    declaration.implicit_dxil = registers < count
    placed = "binding" in named and declaration.kind == Kind.RESOURCE
    declaration.implicit_spirv = registers < count and not (placed or named & _WITHOUT_DESCRIPTOR)
    return declaration
