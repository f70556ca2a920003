"""An unused resource still takes its slot from those that the compiler places."""

from shaderbuild_frontend_hlsl.slicing import constants
from shaderbuild_frontend_hlsl.slicing.declarations import Declaration, Kind
from shaderbuild_frontend_hlsl.slicing.unit import Reach, Unit

# In SPIR-V, each of these brings a descriptor that no declaration binds.
_HIDDEN_DESCRIPTORS = {
    "IncrementCounter",
    "DecrementCounter",
    "AppendStructuredBuffer",
    "ConsumeStructuredBuffer",
    "ResourceDescriptorHeap",
    "SamplerDescriptorHeap",
}
_CONSTANT_BUFFERS = {"cbuffer", "ConstantBuffer"}


def rivals(unit: Unit, reach: Reach, spirv: bool) -> list[int]:
    """The resources that decide where those which were reached are bound."""
    kept = [unit.declarations[number] for number in reach.numbers]
    placed = [each for each in kept if (each.implicit_spirv if spirv else each.implicit_dxil)]
    # A resource inside a buffer is bound by itself, wherever there is room.
    placed += [each for each in kept if each.kind == Kind.RESOURCE and unit.holders & each.uses]
    if not (placed or (spirv and _HIDDEN_DESCRIPTORS & reach.names)):
        return []
    # In DXIL, `$Globals` competes only for `b` registers.
    every = spirv or not all(_only_numbers(unit, each) for each in placed)
    return [
        number
        for number, each in enumerate(unit.declarations)
        if each.kind == Kind.RESOURCE and (every or _CONSTANT_BUFFERS & each.uses)
    ]


def _only_numbers(unit: Unit, each: Declaration) -> bool:
    if each.kind != Kind.UNIFORM or each.names_resource or unit.holders & each.uses:
        return False
    return bool(constants.built_in(each.type)) or each.type in unit.named
