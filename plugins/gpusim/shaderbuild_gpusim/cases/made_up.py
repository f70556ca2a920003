"""Makes up cases from reflection, with inputs from all zeros to all bits."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from shaderbuild_gpusim import binding, fields
from shaderbuild_gpusim.api import BindingError, Shader
from shaderbuild_gpusim.cases import filling, heaps
from shaderbuild_gpusim.cases.contents import Loader
from shaderbuild_gpusim.cases.run import dispatcher, interfaces
from shaderbuild_gpusim.cases.schema import Bind, Case, Random
from shaderbuild_gpusim.rays.schema import Geometry, Instance
from shaderbuild_gpusim.resources import shape_of
from shaderbuild_reflect import layout
from shaderbuild_reflect.model import HEAPS, Member, Resource

MOST_BOUND = 256  # descriptors of a bounded array
_RANGES = {
    "small values": Random(integers=(0, 7), floats=(0, 1)),
    "medium values": Random(integers=(64, 255), floats=(0, 1)),
    "large values": Random(integers=(1024, 2047), floats=(-8, 8)),
    "any values": Random(integers=(0, 2**32 - 1), floats=(-1000, 1000)),
    "ones": Random(integers=(1, 1), floats=(1, 1)),
    "zeros": Random(integers=(0, 0), floats=(0, 0)),
}
_ELEMENTS, _BYTES, _SIDE, _DESCRIPTORS = 4096, 1 << 20, 64, 8
_SHELLS = (2, 32, 512)  # their sizes, as nothing says how far the rays go
_STEPS = 20_000
_ROUNDS = 12  # of filling heaps


def cases(base: Case, shaders: Sequence[Shader]) -> dict[str, Case]:
    """By the name of their inputs. Raises BindingError."""
    made = {name: _case(base, name, shaders) for name in _RANGES}
    if HEAPS.keys().isdisjoint(interfaces(shaders)):
        return made
    return {name: _with_heaps(made[name], _RANGES[name], shaders) for name in made}


def _case(base: Case, name: str, shaders: Sequence[Shader]) -> Case:
    resources = interfaces(shaders)
    resources.pop(binding.GLOBALS, None)
    bind: dict[str, Bind | list[Bind]] = {}
    for number, resource in enumerate(sorted(resources.values(), key=lambda each: each.name)):
        if resource.name in HEAPS:
            bind[resource.name] = []
            continue
        count = _DESCRIPTORS if resource.count == "unbounded" else min(resource.count, MOST_BOUND)
        seeds = range(1000 * number, 1000 * number + count)
        entries = [_bind(resource, replace(_RANGES[name], seed=seed)) for seed in seeds]
        bind[resource.name] = entries if resource.is_array else entries[0]
    bind |= _globals(shaders, _RANGES[name])
    return replace(base, name=f"auto with {name}", bind=bind, max_steps=_STEPS)


def _globals(shaders: Sequence[Shader], random: Random) -> dict[str, Bind]:
    """One by one, as DXIL's may be push constants or specialization constants in SPIR-V."""
    reflections, seeds = [shader.reflection for shader in shaders], itertools.count()

    def values(member: Member) -> list[Any]:
        count = len(fields.offsets_of(member))
        if member.type == "struct":
            return [{each.name: values(each) for each in member.members} for _ in range(count)]
        own, type = replace(random, seed=next(seeds)), fields.scalar_type(member)
        return list(filling.scalars(own, type, (count,), member.name).tolist())

    blocks = [r for each in reflections for r in each.resources if r.name == binding.GLOBALS]
    found = {}
    for member in (member for block in blocks for member in block.members):
        made = values(member)
        if member.type == "struct":
            found[member.name] = Bind(fields=made if member.array else made[0])
        else:
            found[member.name] = Bind(data=made)
    for constant in (c for each in reflections for c in each.specialization_constants):
        if constant.name in found:
            default = constant.default
            found[constant.name] = Bind(
                data=[float(default) if isinstance(default, str) else default]
            )
    return found


def _with_heaps(case: Case, random: Random, shaders: Sequence[Shader]) -> Case:
    """Binds what the shader reaches for, again and again, as that may hold more indices."""
    shader = next((each for each in shaders if each.reflection.target == "dxil"), None)
    if not shader:
        raise BindingError("SPIR-V does not say what a descriptor heap holds: write a case")
    uses, resources = heaps.Uses(), binding.interface(shader.reflection)
    for _ in range(_ROUNDS):
        bound = uses.agreed()
        filled: dict[str, list[Bind]] = {name: [] for name in HEAPS if name in resources}
        for (name, index), holds in sorted(bound.items()):
            entry = _bind(replace(holds, is_array=True), replace(random, seed=index))
            if holds.kind in ("texture", "typed_buffer"):
                entry = replace(entry, dimension=holds.dimension or "buffer")
            filled[name].append(replace(entry, index=index))
        case = replace(case, bind={**case.bind, **filled})
        dispatch = dispatcher(case, Loader(case, lambda _: None, resources), shader)
        with suppress(BindingError):  # an entry is taken for another kind too
            dispatch(check=False, observers=[uses])
        if uses.agreed() == bound:
            return case
    raise BindingError(f"its heap indices lead on for over {_ROUNDS} steps: write a case")


def _bind(resource: Resource, random: Random) -> Bind:
    texel: Any = resource.format  # said outright, as the targets may differ on 16 bits
    match resource.kind:
        case "acceleration_structure":
            return Bind(instances=[_shell(size) for size in _SHELLS if any(random.floats)])
        case "sampler":
            return Bind(sampler={"filter": "linear"})
        case "texture":
            shape = shape_of(resource.dimension or "2d")
            size = [_SIDE // 4 if shape.axes == 3 or resource.is_array else _SIDE] * shape.axes
            return Bind(type=texel, size=size + [6] * (shape.layered or shape.cube), random=random)
        case "typed_buffer":
            return Bind(type=texel, count=_ELEMENTS, channels=4, random=random)
        case "byte_address_buffer":
            return Bind(type="uint32", count=4 * _ELEMENTS, random=random)
        case "structured_buffer" if resource.stride:
            count = max(1, min(_ELEMENTS, _BYTES // layout.extent(resource.members)))
            return Bind(count=count, random=random, counter=count // 2 * bool(resource.counter))
    return Bind(random=random)


def _shell(size: int) -> Instance:
    """Around the origin, so that a ray in any direction meets each kind of primitive."""
    corners = [(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]
    inner, outer = ([[scale * x for x in each] for each in corners] for scale in (size, 2 * size))
    faces = [0, 1, 2, 0, 3, 1, 0, 2, 3, 1, 3, 2]
    box = Geometry(boxes=[-size] * 3 + [size] * 3)
    return Instance([Geometry(outer, faces), Geometry(inner, faces, opaque=False), box])
