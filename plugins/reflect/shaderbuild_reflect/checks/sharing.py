"""`link-mismatch`: stages of one pipeline that disagree about a binding."""

import itertools
from collections.abc import Iterator, Sequence

from shaderbuild_reflect import layout
from shaderbuild_reflect.checks import Finding
from shaderbuild_reflect.checks.bindings import Descriptor, common_type, descriptors
from shaderbuild_reflect.checks.coverage import place
from shaderbuild_reflect.checks.layouts import first_difference
from shaderbuild_reflect.model import HEAPS, Reflection, Resource

_ONCE = "declare it once, in a header that both include"
_PIN_COUNTER = "give the counter a fixed, free binding with `[[vk::counter_binding(N)]]`"


def binding_mismatches(shaders: Sequence[Reflection]) -> Iterator[Finding]:
    for first, second in itertools.combinations(shaders, 2):
        for one, other in itertools.product(_named(first), _named(second)):
            if one.name == other.name and (found := _disagreement(one, other, first.target)):
                yield _finding(first, second, one.name, *found)
        if first.target == "spirv":
            yield from _contested(first, second)
            yield from _push_constants(first, second)


def _finding(
    first: Reflection, second: Reflection, subject: str, what: str, here: str, there: str, fix: str
) -> Finding:
    message = f"{what} {here} in the {first.stage} shader and {there} in the {second.stage} shader"
    return Finding("link-mismatch", message, fix, subject)


def _named(shader: Reflection) -> list[Resource]:
    """The resources whose name says which they are."""
    names = [resource.name for resource in shader.resources]
    return [
        resource
        for resource in shader.resources
        if resource.name not in ("", "$Globals", *HEAPS) and names.count(resource.name) == 1
    ]


def _disagreement(one: Resource, other: Resource, target: str) -> tuple[str, str, str, str] | None:
    name = f"`{one.name}`"
    if one.binding is not None and other.binding is not None:
        here, there = (
            place(r) if target == "dxil" else f"set {r.set}, binding {r.binding}"
            for r in (one, other)
        )
        if here != there:
            # Unrelated buffers often share a name such as `ubo`.
            same = _identity(one) == _identity(other)
            return (name, f"is at {here}", there, f"{_ONCE}, with a register") if same else None
        if one.count != other.count:
            return name, f"has {one.count} descriptors", str(other.count), _ONCE
        if difference := first_difference(one, other, renamed=False):
            return f"`{difference[0]}`", *difference[1:], _ONCE
    if one.counter and other.counter and one.counter != other.counter:
        here, there = (f"set {c.set}, binding {c.binding}" for c in (one.counter, other.counter))
        return f"the counter of {name}", f"is at {here}", there, _PIN_COUNTER
    return None


def _identity(resource: Resource) -> object:
    fields = [member.name for member in resource.members]
    return resource.kind, resource.access, resource.dimension, fields


def _contested(first: Reflection, second: Reflection) -> Iterator[Finding]:
    """Vulkan has one layout for all stages, where D3D12 can give each stage its own."""
    theirs = descriptors(second)
    for slot, ours in descriptors(first).items():
        for one, other in itertools.product(ours, theirs.get(slot, ())):
            if not _compatible(one, other):
                fix = "give each its own register or `[[vk::binding(N, set)]]`"
                fix = _PIN_COUNTER if one.is_counter or other.is_counter else fix
                what, name = f"set {slot[0]}, binding {slot[1]}", other.resource.name
                yield _finding(first, second, name, what, f"is {one}", str(other), fix)
                break


def _push_constants(first: Reflection, second: Reflection) -> Iterator[Finding]:
    """Ranges that overlap hold the same bytes. Those that do not may repeat a member's name."""
    for one, other in itertools.product(first.push_constants, second.push_constants):
        overlap = one.offset < other.offset + other.size and other.offset < one.offset + one.size
        differences = layout.differences(one.name, one.members, other.members, renamed=False)
        if overlap and (found := next(differences, None)):
            what, here, there = found
            yield _finding(first, second, other.name, f"`{what}`", here, there, _ONCE)


def _compatible(one: Descriptor, other: Descriptor) -> bool:
    if one.is_counter or other.is_counter:
        return one.is_counter == other.is_counter and one.resource.name == other.resource.name
    return common_type((one, other)) is not None
