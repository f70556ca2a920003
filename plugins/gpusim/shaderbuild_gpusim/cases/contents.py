"""Turns a case's `bind` tables into what the Python API takes."""

import copy
import functools
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np

from shaderbuild_gpusim import binding, fields
from shaderbuild_gpusim.api import BindingError, Buffer, Sampler, Scene, Texture, device_address
from shaderbuild_gpusim.cases import datafiles, filling
from shaderbuild_gpusim.cases.datafiles import Read
from shaderbuild_gpusim.cases.schema import Bind, Case, Contents, Expect
from shaderbuild_gpusim.ir import U8, Data, Type
from shaderbuild_gpusim.resources import shape_of
from shaderbuild_reflect.model import HEAPS, Resource

_PLAIN = Resource("", "byte_address_buffer", 0, 0)

Entry = TypeVar("Entry", Bind, Expect)


def numbered(entries: Entry | list[Entry]) -> Iterator[tuple[int, Entry]]:
    """Each takes its `index`, or the one after the last."""
    index = -1
    for entry in entries if isinstance(entries, list) else [entries]:
        index = index + 1 if entry.index is None else entry.index
        yield index, entry


class Loader:
    def __init__(self, case: Case, read: Read, resources: Mapping[str, Resource]) -> None:
        self._resources = resources
        self._case = case
        self._read = read
        self._addresses = {name: device_address(n) for n, name in enumerate(case.addressed)}

    def addressed(self) -> dict[str, Any]:
        entries = self._case.addressed.items()
        return {name: self._one(spec, _PLAIN, f"addressed.{name}") for name, spec in entries}

    def bind(self, name: str, resource: Resource | None) -> Any:
        """Without a resource, `name` is a global outside any cbuffer."""
        spec, place = self._case.bind[name], f"bind.{name}"
        if resource is None:
            if isinstance(spec, list) or (spec.fields is None) == (spec.data is None):
                raise BindingError(f"{place} is a global: give its `data` or its `fields`")
            return self._resolved(spec.data if spec.fields is None else spec.fields)
        if isinstance(spec, Bind):
            return self._one(spec, resource, place)
        given = {n: self._one(each, resource, f"{place}[{n}]") for n, each in numbered(spec)}
        return [given.get(number) for number in range(max(given, default=-1) + 1)]

    def unused(self, name: str) -> Any:
        """A resource that is not in one target's binary, and so stays as it was bound."""
        resource = self._resources.get(name) or msgspec.structs.replace(_PLAIN, name=name)
        return binding.detached(resource, self.bind(name, resource))

    def array(self, spec: Contents, type: Type | None, place: str) -> Data:
        """From `data` or `file`."""
        type = np.dtype(spec.type) if spec.type else type
        if spec.file and spec.file.lower().endswith(datafiles.TYPED):
            found = datafiles.decoded(self._read, spec.file, place)
            if spec.type and found.dtype != type:
                raise BindingError(f"{place}: {spec.file} holds {found.dtype}, not {type}")
            if type is not None and found.dtype.kind != "V" and found.itemsize == 8 > type.itemsize:
                # NumPy's default types, whose bytes the shader would read as twice as many values.
                raise BindingError(
                    f"{place}: {spec.file} holds {found.dtype}, not {type}: convert it, or write "
                    f'`type = "{found.dtype}"` to use its bytes as they are'
                )
            return found
        if spec.data is None and not spec.file:
            raise BindingError(f"{place} needs `data` or `file`")
        if type is None:
            raise BindingError(f"{place} needs a `type`, such as uint32 or float32")
        if not spec.file:
            return fields.numbers(self._resolved(spec.data), type, place)
        data = datafiles.raw(self._read, spec.file, place)
        if len(data) % type.itemsize:
            raise BindingError(f"{place}: {spec.file} does not hold a whole number of {type}")
        return np.frombuffer(data, type)

    def _one(self, spec: Bind, resource: Resource, place: str) -> Any:
        sources = [
            key for key in ("data", "file", "fields", "random") if getattr(spec, key) is not None
        ]
        if len(sources) > 1:
            raise BindingError(f"{place} has both `{sources[0]}` and `{sources[1]}`")
        if resource.kind == "acceleration_structure" or spec.instances is not None:
            return self._scene(spec, resource, place)
        if resource.kind == "sampler" and (sources or spec.count or spec.size):
            raise BindingError(f"{place} is a sampler: give `sampler = {{ filter = ... }}`")
        if resource.kind == "sampler":
            return _sampler(spec, place)
        if resource.descriptor_type == "combined_image_sampler":
            return self._texture(spec, resource, place), _sampler(spec, place)
        if spec.fields is not None:
            return Buffer(self._resolved(spec.fields), spec.counter)
        in_heap = resource.name in HEAPS
        if resource.kind in ("texture", "typed_buffer") or (
            in_heap and (spec.size or spec.dimension)
        ):
            return self._texture(spec, resource, place)
        if spec.size or spec.channels or spec.mips or spec.format or spec.sampler is not None:
            raise BindingError(f"{place} is a buffer, but has the keys of a texture or a sampler")
        if resource.members and not (spec.type or spec.file or spec.data is not None):
            return Buffer(filling.structs(spec, resource, place), spec.counter)
        shape = (spec.count,) if spec.count else None
        return Buffer(
            self._shaped(spec, shape, fields.only_type(resource.members), place), spec.counter
        )

    def _scene(self, spec: Bind, resource: Resource, place: str) -> Scene:
        if resource.kind != "acceleration_structure" and resource.name not in HEAPS:
            raise BindingError(f"{place} is not an acceleration structure, but has `instances`")
        if spec.instances is None or spec != Bind(instances=spec.instances, index=spec.index):
            raise BindingError(f"{place} is an acceleration structure: give only its `instances`")
        scene = Scene(copy.deepcopy(spec.instances))
        decoded = functools.cache(datafiles.decoded)  # many instances share one mesh
        for geometry in (each for instance in scene.instances for each in instance.geometries):
            for key in ("triangles", "indices", "boxes"):
                if isinstance(file := getattr(geometry, key), str):
                    setattr(geometry, key, decoded(self._read, file, place))
        return scene

    def _texture(self, spec: Bind, resource: Resource, place: str) -> Texture:
        dimension = resource.dimension or spec.dimension or "2d"
        dimension = "buffer" if resource.kind == "typed_buffer" else dimension
        # One storage serves both targets, though only one of them may have 16-bit texels.
        texel = self._resources.get(resource.name, resource).format
        type = np.dtype(texel) if texel else None
        type = U8 if spec.format == "srgb" else type
        sizes = spec.size or ([spec.count] if spec.count else [])
        kind = shape_of(dimension)
        if sizes and len(sizes) != (axes := kind.axes + (kind.layered or kind.cube)):
            raise BindingError(f"{place} is {dimension}: its `size` has {axes} numbers")
        shape = (*sizes[::-1], spec.channels or -1) if sizes else None
        levels = [self._shaped(spec, shape, type, place)]
        if shape is None and spec.channels and dimension == "buffer":
            levels = [_reshaped(levels[0], (-1, spec.channels), place)]
        first = levels[0]
        halved = range(kind.layered or kind.cube, (kind.layered or kind.cube) + kind.axes)
        for number, mip in enumerate(spec.mips, 1):
            shift = 0 if kind.multisampled else number
            sizes = [max(1, n >> shift * (axis in halved)) for axis, n in enumerate(first.shape)]
            inner = f"{place}.mips[{number - 1}]"
            levels.append(_reshaped(self.array(mip, first.dtype, inner), tuple(sizes), inner))
        return Texture(levels, dimension, spec.format)

    def _shaped(
        self, spec: Bind, shape: tuple[int, ...] | None, type: Type | None, place: str
    ) -> Data:
        if spec.data is not None or spec.file:
            found = self.array(spec, type, place)
            return _reshaped(found, shape, place) if shape else found
        type = np.dtype(spec.type) if spec.type else type
        if not shape or type is None:
            raise BindingError(
                f"{place} needs `data`, `file`, `fields`, or a `type` and a `count` or `size`"
            )
        shape = tuple(4 if n == -1 and spec.size else abs(n) for n in shape)
        return filling.scalars(spec.random, type, shape, place)

    def _resolved(self, value: Any) -> Any:
        """The name of an `addressed` buffer stands for its address."""
        if not self._addresses:
            return value
        if isinstance(value, Mapping):
            return {key: self._resolved(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._resolved(each) for each in value]
        return self._addresses.get(value, value)


def _sampler(spec: Bind, place: str) -> Sampler:
    given = dict(spec.sampler or {})
    for key in given.keys() - Sampler.__dataclass_fields__.keys():
        raise fields.unknown(f"key of {place}.sampler", key, Sampler.__dataclass_fields__)
    try:
        return msgspec.convert(given, Sampler)
    except msgspec.ValidationError as error:
        raise BindingError(f"{place}.sampler: {error}") from None


def _reshaped(data: Data, shape: tuple[int, ...], place: str) -> Data:
    try:
        return data.reshape(shape)
    except ValueError:
        wanted = " x ".join(str(n) for n in shape if n > 0)
        raise BindingError(f"{place} has {data.size} values, which do not fill {wanted}") from None
