"""`link-mismatch`: stages of one pipeline that disagree about a binding."""

import itertools
from collections.abc import Iterator, Sequence
from string import digits
from typing import NamedTuple

from shaderbuild_reflect import layout
from shaderbuild_reflect.checks import Finding, link_mismatch
from shaderbuild_reflect.checks.bindings import Descriptor, common_type, descriptors
from shaderbuild_reflect.checks.coverage import place
from shaderbuild_reflect.checks.layouts import first_difference
from shaderbuild_reflect.layout import Difference
from shaderbuild_reflect.model import HEAPS, Reflection, Resource

_ONCE = "declare it once, in a header that both include"
_OWN_BINDING = "give each its own register or `[[vk::binding(N, set)]]`"
_PIN_COUNTER = "give the counter a fixed, free binding with `[[vk::counter_binding(N)]]`"


class _Clash(NamedTuple):
    difference: Difference
    fix: str
    subject: str


def binding_mismatches(shaders: Sequence[Reflection]) -> Iterator[Finding]:
    for first, second in itertools.combinations(shaders, 2):
        clashes = _same_names(first, second)
        if first.target == "spirv":
            clashes = itertools.chain(
                clashes, _contested(first, second), _push_constants(first, second)
            )
        for difference, fix, subject in clashes:
            yield link_mismatch(difference, first.stage, second.stage, fix, subject)


def _same_names(first: Reflection, second: Reflection) -> Iterator[_Clash]:
    for one, other in itertools.product(_named(first), _named(second)):
        if one.name == other.name and (clash := _disagreement(one, other, first.target)):
            yield clash


def _named(shader: Reflection) -> list[Resource]:
    """The resources whose name says which they are."""
    names = [resource.name for resource in shader.resources]
    return [
        resource
        for resource in shader.resources
        if resource.name not in ("", "$Globals", *HEAPS) and names.count(resource.name) == 1
    ]


def _disagreement(one: Resource, other: Resource, target: str) -> _Clash | None:
    name = f"`{one.name}`"
    if one.binding is not None and other.binding is not None:
        here, there = (
            place(r) if target == "dxil" else f"set {r.set}, binding {r.binding}"
            for r in (one, other)
        )
        if here != there:
            if _identity(one) != _identity(other):
                return None  # unrelated buffers often share a name such as `ubo`
            found = Difference(name, f"is at {here}", there)
            return _Clash(found, f"{_ONCE}, with a register", one.name)
        if one.count != other.count:
            found = Difference(name, f"has {one.count} descriptors", str(other.count))
            return _Clash(found, _ONCE, one.name)
        if difference := first_difference(one, other, renamed=False):
            return _Clash(difference, _ONCE, one.name)
    if one.counter and other.counter and one.counter != other.counter:
        here, there = (f"set {c.set}, binding {c.binding}" for c in (one.counter, other.counter))
        found = Difference(f"the counter of {name}", f"is at {here}", there)
        return _Clash(found, _PIN_COUNTER, one.name)
    return None


def _identity(resource: Resource) -> object:
    fields = [member.name for member in resource.members]
    return resource.kind, resource.access, resource.dimension, fields


def _contested(first: Reflection, second: Reflection) -> Iterator[_Clash]:
    """Vulkan has one layout for all stages, where D3D12 can give each stage its own."""
    theirs = descriptors(second)
    for slot, ours in descriptors(first).items():
        for one, other in itertools.product(ours, theirs.get(slot, ())):
            what, name = f"set {slot[0]}, binding {slot[1]}", other.resource.name
            if not _compatible(one, other):
                fix = _PIN_COUNTER if one.is_counter or other.is_counter else _OWN_BINDING
                yield _Clash(Difference(what, f"is {one}", str(other)), fix, name)
                break
            pair = one.resource, other.resource
            if not one.is_counter and (found := _not_one_view(*pair) or _not_one_buffer(*pair)):
                yield _Clash(Difference(what, *found), _OWN_BINDING, name)
                break


def _not_one_view(one: Resource, other: Resource) -> tuple[str, str] | None:
    """Stages may have their own names for a texture, but a view has one shape and kind of texel."""
    if any(r.is_array or not r.format for r in (one, other)):
        return None
    # The width may differ, as `half` reads a float format.
    views = [f"{r.dimension or 'buffer'} of {r.format or ''}".rstrip(digits) for r in (one, other)]
    if views[0] == views[1]:
        return None
    return f"is `{one.name}` ({views[0]})", f"`{other.name}` ({views[1]})"


def _not_one_buffer(one: Resource, other: Resource) -> tuple[str, str] | None:
    """Stages may have their own names for a buffer, so its members tell whether it is one."""
    # Bindless arrays are views of many buffers, and a raw or stripped buffer shows no members.
    if any(r.is_array or not (r.members and r.name) for r in (one, other)):
        return None
    if not {m.name for m in one.members} & {m.name for m in other.members}:
        here, there = (f"`{r.name}` with {_contents(r)}" for r in (one, other))
        return f"is {here}", there
    # `_disagreement` has compared those of one name.
    compared = one.name == other.name != "$Globals"
    if not compared and (found := first_difference(one, other, renamed=False)):
        return f"is `{one.name}` ({found.what} {found.here})", f"`{other.name}` ({found.there})"
    return None


def _contents(buffer: Resource) -> str:
    first = buffer.members[0]
    return layout.type_text(first) if first.name == layout.ELEMENT else f"`{first.name}`"


def _push_constants(first: Reflection, second: Reflection) -> Iterator[_Clash]:
    """Ranges that overlap hold the same bytes. Those that do not may repeat a member's name."""
    for one, other in itertools.product(first.push_constants, second.push_constants):
        overlap = one.offset < other.offset + other.size and other.offset < one.offset + one.size
        differences = layout.differences(one.name, one.members, other.members, renamed=False)
        if overlap and (found := next(differences, None)):
            yield _Clash(found, _ONCE, other.name)


def _compatible(one: Descriptor, other: Descriptor) -> bool:
    if one.is_counter or other.is_counter:
        return one.is_counter == other.is_counter and one.resource.name == other.resource.name
    return common_type((one, other)) is not None
