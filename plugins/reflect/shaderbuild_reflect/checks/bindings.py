"""`binding-collision`: descriptors that cannot share one Vulkan binding.

DXC itself rejects registers that overlap in DXIL.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shaderbuild_reflect.checks import Finding, listed
from shaderbuild_reflect.model import HEAPS, Reflection, Resource

_COMBINED = {"sampled_image", "sampler", "combined_image_sampler"}


class Descriptor(NamedTuple):
    """A resource, or its counter."""

    resource: Resource
    is_counter: bool = False

    def __str__(self) -> str:
        name = f"`{self.resource.name}`"
        return f"the counter of {name}" if self.is_counter else f"{name} ({self.type})"

    @property
    def type(self) -> str:
        return self.resource.descriptor_type


def descriptors(reflection: Reflection) -> dict[tuple[int, int], list[Descriptor]]:
    """What a SPIR-V module has at each (set, binding)."""
    found = defaultdict(list)
    for resource in reflection.resources:
        if resource.binding is not None:
            found[resource.set, resource.binding].append(Descriptor(resource))
        if resource.counter:
            found[resource.counter.set, resource.counter.binding].append(Descriptor(resource, True))
    return found


def common_type(sharers: Sequence[Descriptor]) -> str | None:
    """The one descriptor type that serves them all, if there is one."""
    types = {descriptor.type for descriptor in sharers}
    if len(types) == 1:
        return types.pop()
    if all(descriptor.resource.name in HEAPS for descriptor in sharers):
        return "mutable_ext"
    return "combined_image_sampler" if types <= _COMBINED else None


def collisions(reflection: Reflection) -> Iterator[Finding]:
    if reflection.target != "spirv":
        return
    for (number, binding), sharers in descriptors(reflection).items():
        if len(sharers) > 1 and not _may_share(sharers):
            yield Finding(
                "binding-collision",
                f"{listed(map(str, sharers))} share set {number}, binding {binding}",
                _fix(sharers),
                sharers[-1].resource.name,
            )


def _may_share(sharers: list[Descriptor]) -> bool:
    if any(descriptor.is_counter for descriptor in sharers):
        return all(d.is_counter and d.resource.name in HEAPS for d in sharers)
    samplers = [d.resource for d in sharers if d.type == "sampler"]
    others = [d.resource for d in sharers if d.type != "sampler"]
    return bool(common_type(sharers)) and _are_views(samplers) and _are_views(others)


def _are_views(resources: list[Resource]) -> bool:
    """Whether these are one resource, or bindless arrays over the same descriptors."""
    if len(resources) < 2 or all(resource.count == "unbounded" for resource in resources):
        return True
    # Two short arrays at t0 and u0 are an accident, though both may be storage buffers.
    one_class = len({resource.register_class for resource in resources}) == 1
    return one_class and all(resource.is_array for resource in resources)


def _fix(sharers: list[Descriptor]) -> str:
    if any(descriptor.is_counter for descriptor in sharers):
        return "give the counter a free binding with `[[vk::counter_binding(N)]]`"
    own = "give each its own `[[vk::binding(N, set)]]`"
    if len({descriptor.resource.register_class for descriptor in sharers}) == 1:
        return own
    return f"set `shifts = {{ t = 0, s = 128, b = 256, u = 384 }}` under [target.spirv], or {own}"
