"""Lays named values out in bytes, as reflection describes a struct."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from shaderbuild.errors import suggest
from shaderbuild_gpusim.ir import U8, U32, UNSIGNED, Data, Type
from shaderbuild_gpusim.machine import BindingError
from shaderbuild_reflect.layout import ELEMENT
from shaderbuild_reflect.model import Member


def unknown(what: str, name: str, known: Collection[str]) -> BindingError:
    hint = suggest(name, list(known)) if known else "the binary has none"
    return BindingError(f"unknown {what} `{name}`: {hint}")


def numbers(values: Any, type: Type, place: str) -> Data:
    """An array of exactly these values, which are maybe nested in lists."""
    try:
        given = np.array(values, object)
        for value in given.flat:
            if not isinstance(value, int | float | np.number | np.bool_):
                raise ValueError(f"{value!r} is not a number, or the rows differ in length")
            if type.kind != "f" and (value != int(value) or not _fits(int(value), type)):
                raise ValueError(f"{value} is not a {type}")
        with np.errstate(over="raise"):
            return given.astype(type)
    except (ValueError, OverflowError, FloatingPointError) as error:
        raise BindingError(f"{place}: {error}") from None


def _fits(value: int, type: Type) -> bool:
    limits = (0, 1) if type.kind == "b" else (np.iinfo(type).min, np.iinfo(type).max)
    return limits[0] <= value <= limits[1]


def scalar_type(member: Member) -> Type:
    return U32 if member.type == "bool" else np.dtype(member.type)


def offsets_of(member: Member) -> Data:
    """Of each scalar, or of each struct, in HLSL's order."""
    offsets = member.offset + np.arange(math.prod(member.array)) * member.array_stride
    if member.type == "struct":
        return offsets
    across, down = scalar_type(member).itemsize, member.matrix_stride
    if member.matrix_stride and not member.row_major:
        across, down = down, across
    cell = np.arange(member.rows)[:, None] * down + np.arange(member.columns) * across
    return (offsets[:, None] + cell.ravel()).ravel()


def scalars(members: Sequence[Member]) -> Iterator[tuple[str, Type, Data]]:
    """The path, the type and the offsets of each member that is not a struct."""
    for member in members:
        path, offsets = f".{member.name}" * (member.name != ELEMENT), offsets_of(member)
        if member.type != "struct":
            yield path, scalar_type(member), offsets
        for inner, type, within in scalars(member.members):
            yield path + inner, type, (offsets[:, None] + within).ravel()


def only_type(members: Sequence[Member]) -> Type | None:
    types = {type for _, type, _ in scalars(members)}
    return types.pop() if len(types) == 1 else None


def typed(data: Data, members: Sequence[Member]) -> Data:
    """Laid-out bytes as the members' one type, or else as words."""
    return data.ravel().view(only_type(members) or UNSIGNED[math.gcd(data.size, 4)])


def bytes_at(offsets: Data, type: Type) -> Data:
    return (offsets[:, None] + np.arange(type.itemsize)).ravel()


def write(data: Data, members: Sequence[Member], fields: Any, place: str) -> None:
    """Members that `fields` leaves out keep their bytes. A matrix is given row by row."""
    if not isinstance(fields, Mapping):
        raise BindingError(f"{place} is a struct: give a table of its fields")
    by_name = {member.name: member for member in members}
    for name, value in fields.items():
        if name not in by_name:
            raise unknown(f"field of {place}", name, by_name)
        member, inner = by_name[name], f"{place}.{name}"
        offsets = offsets_of(member)
        if member.type == "struct":
            given = np.array(value, object).ravel()
        else:
            given = numbers(value, scalar_type(member), inner).ravel()
        if len(given) != len(offsets):
            raise BindingError(f"{inner} takes {len(offsets)} values, not {len(given)}")
        if member.type == "struct":
            for offset, element in zip(offsets, given, strict=True):
                write(data[offset:], member.members, element, inner)
        else:
            data[bytes_at(offsets, given.dtype)] = given.view(U8)
