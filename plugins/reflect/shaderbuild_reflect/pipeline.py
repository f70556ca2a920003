"""Shaders that are used together: their merged layout, and the checks between them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from shaderbuild_reflect.checks import Finding
from shaderbuild_reflect.checks.bindings import Descriptor, common_type, descriptors
from shaderbuild_reflect.checks.coverage import uncovered
from shaderbuild_reflect.checks.linkage import interface_mismatches
from shaderbuild_reflect.checks.sharing import binding_mismatches
from shaderbuild_reflect.model import Count, Reflection, RegisterClass, RootSignature

# By bit of VkShaderStageFlags.
_STAGES = (
    "vertex hull domain geometry pixel compute amplification mesh raygeneration anyhit closesthit "
    "miss intersection callable"
).split()


class Binding(Struct, frozen=True):
    """A VkDescriptorSetLayoutBinding, or with a `register_class` a range of D3D12 registers.

    `stage_mask` is `stages` as VkShaderStageFlags. With `is_counter`, it holds the counter of the
    buffer in `names`.
    """

    binding: int
    descriptor_type: str
    count: Count
    stages: tuple[str, ...]
    stage_mask: int
    names: tuple[str, ...]
    is_counter: bool
    register_class: RegisterClass | None


class SetLayout(Struct, frozen=True):
    """A descriptor set, or a register space."""

    set: int
    bindings: tuple[Binding, ...]


class PushConstantRange(Struct, frozen=True):
    offset: int
    size: int
    stages: tuple[str, ...]
    stage_mask: int


class Layout(Struct, frozen=True):
    """What a pipeline's shaders need between them. `shaders` are the paths of their binaries."""

    name: str
    shaders: tuple[str, ...]
    sets: tuple[SetLayout, ...]
    push_constant_ranges: tuple[PushConstantRange, ...]
    root_signature: RootSignature | None


def check(shaders: Sequence[Reflection]) -> Iterator[Finding]:
    """`shaders` are of one target, and may include a root signature compiled on its own."""
    yield from interface_mismatches(shaders)
    yield from binding_mismatches(shaders)
    owner = _root_owner(shaders)
    if not owner or not (root := owner.root_signature):
        return
    for shader in shaders:
        if shader.root_signature != root:
            yield from uncovered(shader, root)
            # A root signature given to the pipeline takes the place of embedded ones.
            if shader.root_signature and owner.stage != "rootsig":
                yield Finding(
                    "root-signature",
                    f"the {owner.stage} and {shader.stage} shaders' root signatures differ",
                    "give them the same one, or add a `rootsig` shader to the pipeline",
                    "RootSignature",
                )


def merge(shaders: Sequence[Reflection], name: str = "", paths: Sequence[str] = ()) -> Layout:
    users: dict[tuple[int, int, RegisterClass | None], list[tuple[Descriptor, Reflection]]]
    users, ranges = defaultdict(list), defaultdict(list)
    for shader in shaders:
        dxil = shader.target == "dxil"
        for slot, sharers in descriptors(shader).items():
            for item in sharers:
                if not (dxil and item.is_counter):
                    key = *slot, item.resource.register_class if dxil else None
                    users[key].append((item, shader))
        for block in shader.push_constants:
            ranges[block.offset, block.size].append(shader)
    sets = defaultdict(list)
    for number, binding, register_class in sorted(users):
        sets[number].append(
            _binding(binding, register_class, users[number, binding, register_class])
        )
    return Layout(
        name,
        tuple(paths),
        tuple(SetLayout(number, tuple(bindings)) for number, bindings in sets.items()),
        tuple(PushConstantRange(*span, *_stages(ranges[span])) for span in sorted(ranges)),
        owner.root_signature if (owner := _root_owner(shaders)) else None,
    )


def _root_owner(shaders: Sequence[Reflection]) -> Reflection | None:
    owners = [shader for shader in shaders if shader.root_signature]
    return max(owners, key=lambda shader: shader.stage == "rootsig", default=None)


def _binding(
    binding: int, register_class: RegisterClass | None, users: list[tuple[Descriptor, Reflection]]
) -> Binding:
    sharers = [descriptor for descriptor, _ in users]
    counts = [item.resource.count for item in sharers if item.resource.count != "unbounded"]
    return Binding(
        binding,
        common_type(sharers) or sharers[0].type,
        max(counts) if len(counts) == len(sharers) else "unbounded",
        *_stages([shader for _, shader in users]),
        tuple(dict.fromkeys(item.resource.name for item in sharers)),
        sharers[0].is_counter,
        register_class,
    )


def _stages(shaders: list[Reflection]) -> tuple[tuple[str, ...], int]:
    used = {entry.stage for shader in shaders for entry in shader.entry_points}
    bits = {name: 1 << bit for bit, name in enumerate(_STAGES) if name in used}
    return tuple(bits), sum(bits.values())
