"""DXIL types as members: LLVM's types give the shapes, and DXC's annotations the rest."""

import functools
import re
from typing import Any

from msgspec.structs import replace

from shaderbuild_backend_dxil.module import Module, tags
from shaderbuild_backend_dxil.types import Type
from shaderbuild_reflect import layout
from shaderbuild_reflect.model import Member

SCALARS = dict(
    enumerate(
        "bool int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 float16 float16 "
        "float32 float32 float64 float64 uint32 uint32 int8 uint8".split(),
        start=1,
    )
)
"""By DXIL's ComponentType."""

_MATRIX, _OFFSET, _NAME, _COMPONENT, _BIT_FIELDS, _VECTOR_SIZE = 2, 3, 6, 7, 11, 13
_ROW_MAJOR = 1
_REGISTER = 16
_MATRIX_CLASS = re.compile(r"class\.matrix\.")
_DECORATION = re.compile(r"^(?:hostlayout\.)?(?:struct\.|class\.)?|(?:\.\d+)+$")


class Types:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._notes: dict[str, Any] = {}
        self._structs: dict[Type, tuple[Member, ...]] = {}
        for kind, *pairs in module.metadata("dx.typeAnnotations"):
            if kind == 0:
                for value, note in zip(pairs[::2], pairs[1::2], strict=True):
                    self._notes[value.type.name] = note[1:]

    def fields(self, struct: Type) -> tuple[Member, ...]:
        """As they lie in a constant buffer. `layout.pack` gives the other layout."""
        if struct not in self._structs:
            kinds = self._module.fields(struct)
            nested = tuple(self._inside(leaf) for leaf in _struct_leaves(kinds))
            self._structs[struct] = _fields(kinds, self._notes.get(struct.name, ()), nested)
        return self._structs[struct]

    def shape(self, kind: Type) -> Member:
        """A type that has no annotation of its own."""
        nested = [self._inside(leaf) for leaf in _struct_leaves((kind,))]
        return _member(kind, {}, nested[0] if nested else ())

    def annotated(self, struct: Type) -> bool:
        return struct.name in self._notes

    def _inside(self, struct: Type) -> Type | tuple[Member, ...]:
        if _MATRIX_CLASS.match(struct.name):
            return self._module.fields(struct)[0]
        return self.fields(struct)


def unwrap(kind: Type) -> tuple[list[int], Type]:
    """An array's lengths, outermost first, and its element."""
    lengths = []
    while kind.kind == "array":
        lengths.append(kind.count)
        kind = kind.element
    return lengths, kind


# Most shaders of a project repeat the same few structs, so these two outlive a module.
@functools.lru_cache(maxsize=1024)
def _struct_leaves(kinds: tuple[Type, ...]) -> list[Type]:
    return [leaf for kind in kinds if (leaf := unwrap(kind)[1]).kind == "struct"]


@functools.lru_cache(maxsize=1024)
def _fields(
    kinds: tuple[Type, ...], notes: Any, nested: tuple[Type | tuple[Member, ...], ...]
) -> tuple[Member, ...]:
    inside = iter(nested)
    return tuple(
        _member(
            kind,
            tags(notes[at]) if at < len(notes) else {},
            next(inside) if unwrap(kind)[1].kind == "struct" else (),
        )
        for at, kind in enumerate(kinds)
    )


def _member(kind: Type, note: dict[int, Any], inside: Type | tuple[Member, ...]) -> Member:
    """`inside` is a struct's members, or the rows of a matrix class."""
    name = tags(note[_BIT_FIELDS][0])[_NAME] if _BIT_FIELDS in note else note.get(_NAME, "")
    member = Member(name, note.get(_OFFSET, 0), 0, "struct")
    lengths, leaf = unwrap(kind)
    if isinstance(inside, Type):
        leaf = Type("vector", count=inside.count * inside.element.count, inner=inside.element.inner)
    if leaf.kind == "struct" and not isinstance(inside, Type):
        member = replace(member, members=inside, struct_name=_DECORATION.sub("", leaf.name))
    else:
        member = _numeric(member, leaf, note, lengths)
    stride = layout.round_up(layout.element_size(member), _REGISTER) if lengths else 0
    return layout.sized(replace(member, array=tuple(lengths), array_stride=stride))


def _numeric(member: Member, leaf: Type, note: dict[int, Any], lengths: list[int]) -> Member:
    """Takes from `lengths` the dimensions that only spell a vector or a matrix."""
    spelled = leaf.count or 1
    scalar = leaf.element if leaf.kind == "vector" else leaf
    rows, columns, order = note.get(_MATRIX) or (1, note.get(_VECTOR_SIZE, spelled), 0)
    while spelled < rows * columns and lengths:
        spelled *= lengths.pop()
    # The width is LLVM's: a minimum-precision type is annotated as 16 bits and stored in 32.
    name = SCALARS.get(note.get(_COMPONENT, 0), scalar.kind)
    if name == "bool" or scalar.bits == 1:
        name = "bool"
    else:
        name = name.rstrip("0123456789") + str(scalar.bits)
    member = replace(member, type=name, rows=rows, columns=columns)
    if not order:
        return member
    length = columns if order == _ROW_MAJOR else rows
    stride = layout.round_up(length * layout.scalar_size(name), _REGISTER)
    return replace(member, row_major=order == _ROW_MAJOR, matrix_stride=stride)
