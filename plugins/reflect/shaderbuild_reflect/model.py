"""The reflection of a compiled shader: one schema for DXIL and SPIR-V, in HLSL's terms.

Sizes and offsets are in bytes. The docstrings are published in the JSON schema.
"""

from typing import Literal

from msgspec import Struct

Target = Literal["dxil", "spirv"]
Count = int | Literal["unbounded"]
Kind = Literal[
    "constant_buffer",
    "texture_buffer",
    "structured_buffer",
    "byte_address_buffer",
    "typed_buffer",
    "texture",
    "feedback_texture",
    "input_attachment",
    "sampler",
    "acceleration_structure",
]
Access = Literal["read", "read_write"]
Indexing = Literal["constant", "dynamic", "non_uniform"]
RegisterClass = Literal["b", "t", "u", "s"]
HeapName = Literal["resource", "sampler"]

HEAPS: dict[str, HeapName] = {
    "ResourceDescriptorHeap": "resource",
    "SamplerDescriptorHeap": "sampler",
}


def least_uniform(*ways: Indexing) -> Indexing:
    return max(ways, key=("constant", "dynamic", "non_uniform").index)


class Member(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """A field of a buffer, a struct or a payload.

    `type` is a NumPy scalar name such as "float32", or "bool" (4 bytes), or "struct". `offset` is
    from the start of the enclosing struct, and `size` runs to the end of the last scalar. A
    vector has `columns` components and no `matrix_stride`. A matrix has HLSL's `rows` and
    `columns`, and `matrix_stride` between its rows if it is `row_major`, else between its columns.
    `array` lists an array's dimensions, outermost first, and `array_stride` separates the
    innermost elements. A word of bit fields is one member, named after the first of them.
    """

    name: str
    offset: int
    size: int
    type: str
    rows: int = 1
    columns: int = 1
    row_major: bool = False
    matrix_stride: int = 0
    array: tuple[int, ...] = ()
    array_stride: int = 0
    struct_name: str = ""
    members: tuple["Member", ...] = ()


class Counter(Struct, frozen=True):
    """Where a buffer's hidden counter is bound, one for each buffer of an array.

    In DXIL it is the buffer's own register: the counter is part of the UAV.
    """

    set: int
    binding: int


class Resource(Struct, frozen=True):
    """A descriptor or an array of them. For DXIL `set` is the space and `binding` the register.

    `members` are the fields of a constant buffer or of a structured buffer's element; an element
    that is not a struct is one member, "$Element". `size` is a constant buffer's and `stride` a
    structured buffer's. `descriptor_type` is a VkDescriptorType in lower case without its prefix.
    `format` is the scalar type that a texture or typed buffer gives, and `image_format` the SPIR-V
    storage format. `indexing` is the least uniform way in which the code indexes an array.

    `binding` is null where there is nothing to bind: a DXIL library's resource that has no
    register yet, and a SPIR-V buffer of which only the counter is used.
    """

    name: str
    kind: Kind
    set: int
    binding: int | None
    count: Count = 1
    counter: Counter | None = None
    members: tuple[Member, ...] = ()
    register_class: RegisterClass = "t"
    descriptor_type: str = ""
    access: Access = "read"
    is_array: bool = False
    indexing: Indexing = "constant"
    dimension: str | None = None
    format: str | None = None
    image_format: str | None = None
    size: int | None = None
    stride: int | None = None
    input_attachment_index: int | None = None


class Heap(Struct, frozen=True):
    """Use of ResourceDescriptorHeap or SamplerDescriptorHeap."""

    name: HeapName
    indexing: Indexing


class PushConstants(Struct, frozen=True):
    """A VkPushConstantRange and its layout. Members' offsets count from 0, not from `offset`."""

    name: str
    offset: int
    size: int
    members: tuple[Member, ...]


class SpecializationConstant(Struct, frozen=True):
    """A `[[vk::constant_id]]`. A `default` that is not finite is "inf", "-inf" or "nan"."""

    name: str
    id: int
    type: str
    default: bool | int | float | str


class Varying(Struct, frozen=True):
    """A stage's input or output.

    `semantic` is in upper case with its index, such as "TEXCOORD0". `location` and `component`
    are SPIR-V's decorations, or DXIL's packed row and column; it takes `rows` of them, each of
    `components` scalars. `system_value` is the target's own name for a built-in.
    """

    semantic: str
    type: str
    components: int
    rows: int = 1
    location: int | None = None
    component: int = 0
    system_value: str | None = None
    interpolation: Literal["linear", "noperspective", "flat"] = "linear"
    sampling: Literal["center", "centroid", "sample"] = "center"
    rate: Literal["vertex", "primitive", "patch"] = "vertex"


class Mesh(Struct, frozen=True):
    """The most that one mesh group may emit."""

    max_vertices: int
    max_primitives: int
    topology: str


class Payload(Struct, frozen=True):
    """What an amplification shader hands to its mesh shaders, packed as a C struct."""

    size: int
    members: tuple[Member, ...] = ()


class EntryPoint(Struct, frozen=True):
    """An entry point. `wave_size` is the least and the greatest that it accepts."""

    name: str
    stage: str
    inputs: tuple[Varying, ...] = ()
    outputs: tuple[Varying, ...] = ()
    group_size: tuple[int, int, int] | None = None
    wave_size: tuple[int, int] | None = None
    mesh: Mesh | None = None
    payload: Payload | None = None


class Range(Struct, frozen=True):
    """Registers that a root parameter provides. `offset` is the place in a descriptor table."""

    register_class: RegisterClass
    space: int
    register: int
    count: Count = 1
    offset: int | None = None
    flags: int = 0


class RootParameter(Struct, frozen=True):
    """A root parameter or a static sampler. `constants` counts 32-bit values."""

    kind: Literal["table", "constants", "descriptor", "static_sampler"]
    visibility: str
    ranges: tuple[Range, ...]
    constants: int = 0
    sampler: dict[str, int | float] | None = None


class RootSignature(Struct, frozen=True):
    """A D3D12 root signature. Static samplers follow the parameters."""

    version: str
    flags: tuple[str, ...]
    parameters: tuple[RootParameter, ...]


class Subobject(Struct, frozen=True):
    """A GlobalRootSignature or LocalRootSignature that a DXIL library declares.

    `exports` are those that the library's own associations give it.
    """

    name: str
    local: bool
    exports: tuple[str, ...]
    root_signature: RootSignature


class Reflection(Struct, frozen=True):
    """The interface of one compiled shader or library.

    `version` is DXIL's shader model or SPIR-V's version. `capabilities` are SPIR-V's, or DXIL's
    feature flags. `instructions` holds a "total" and counts by the target's own categories.
    """

    target: Target
    version: str
    stage: str
    entry_points: tuple[EntryPoint, ...]
    resources: tuple[Resource, ...] = ()
    heaps: tuple[Heap, ...] = ()
    push_constants: tuple[PushConstants, ...] = ()
    specialization_constants: tuple[SpecializationConstant, ...] = ()
    groupshared_bytes: int = 0
    root_signature: RootSignature | None = None
    subobjects: tuple[Subobject, ...] = ()
    capabilities: tuple[str, ...] = ()
    extensions: tuple[str, ...] = ()
    instructions: dict[str, int] = {}
