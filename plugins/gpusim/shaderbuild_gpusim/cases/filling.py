"""Zeros or seeded noise, for a resource that a case gives only a size."""

import math

import numpy as np

from shaderbuild_gpusim import fields
from shaderbuild_gpusim.api import BindingError
from shaderbuild_gpusim.cases.datafiles import limit
from shaderbuild_gpusim.cases.schema import Bind, Random
from shaderbuild_gpusim.ir import U8, Data, Type
from shaderbuild_gpusim.resources import stride_of
from shaderbuild_reflect.model import Resource


def scalars(random: Random | None, type: Type, shape: tuple[int, ...], place: str) -> Data:
    limit(math.prod(shape) * type.itemsize, place)
    if random:
        return _random(np.random.RandomState(random.seed), random, type, shape, place)
    return np.zeros(shape, type)


def structs(spec: Bind, resource: Resource, place: str) -> Data:
    """`count` elements, zeroed or random. Equal members get equal values in any layout."""
    if resource.stride and not spec.count:
        raise BindingError(f"{place} needs `data`, `file`, `fields` or a `count`")
    count, stride = spec.count or 1, stride_of(resource)
    limit(count * stride, place)
    rows = np.zeros((count, stride), U8)
    if spec.random:
        generator = np.random.RandomState(spec.random.seed)
        for _, type, offsets in fields.scalars(resource.members):
            values = _random(generator, spec.random, type, (count, len(offsets)), place)
            rows[:, fields.bytes_at(offsets, type)] = values.view(U8)
    return fields.typed(rows, resource.members)


def _random(
    generator: np.random.RandomState, ranges: Random, type: Type, shape: tuple[int, ...], place: str
) -> Data:
    # RandomState's streams are frozen, so a case gives the same input with every NumPy.
    try:
        if type.kind == "f":
            return generator.uniform(*ranges.floats, shape).astype(type)
        low, high = ranges.integers
        return generator.randint(low, high + 1, shape, np.int64).astype(type)
    except (ValueError, OverflowError) as error:
        raise BindingError(f"{place}.random: {error}") from None
