"""SPIR-V's variables and pointers. What a pointer points into is known while decoding."""

from collections import Counter
from dataclasses import dataclass, replace

from shaderbuild_backend_spirv.grammar import enum_name
from shaderbuild_backend_spirv.index import ACCESS_CHAINS, Index, storage_class
from shaderbuild_backend_spirv.module import Instruction
from shaderbuild_gpusim.builder import ZERO, Pointer
from shaderbuild_gpusim.ir import U32, Slot, Space, Unsupported, Value, constant
from shaderbuild_gpusim.ops.memory import ADDRESS_BITS, ADDRESSED
from shaderbuild_gpusim.spirv.context import Context, Scalars, Translation
from shaderbuild_gpusim.spirv.types import ARRAYS, Laid

_SPACES: dict[str, Space] = {"Workgroup": "group", "Private": "private", "Function": "private"}
_BOUND = ("UniformConstant", "Uniform", "StorageBuffer", "PushConstant")
_INPUTS = {
    "GlobalInvocationId": "thread_id",
    "WorkgroupId": "group_id",
    "LocalInvocationId": "group_thread_id",
    "LocalInvocationIndex": "group_index",
    "NumWorkgroups": "group_count",
    "SubgroupId": "wave_index",
    "NumSubgroups": "wave_count",
}
_WAVE_INPUTS = {"SubgroupSize": "wave_size", "SubgroupLocalInvocationId": "wave_lane"}
_ATOMICS = {
    **{name: name.lower() for name in ("Exchange", "SMin", "SMax", "And", "Or", "Xor")},
    **{f"I{name}": name.lower() for name in ("Add", "Sub")},
    **{f"U{name}": name.lower() for name in ("Min", "Max")},
}


@dataclass(frozen=True)
class InMemory:
    laid: Laid
    pointer: Pointer


@dataclass(frozen=True)
class Bound:
    """Descriptors, of which none has been chosen yet."""

    type: int
    slot: Slot
    index: Value = ZERO
    non_uniform: bool = False


@dataclass(frozen=True)
class Given:
    """Values that cannot change: the stage's inputs, or an unknown one if there are none."""

    name: str
    values: Scalars


Reference = InMemory | Bound | Given


def constant_tables(index: Index) -> dict[int, int]:
    """Variables whose only write is a constant array, with that constant.

    DXC makes one of each `static const` array, and every lane need not have its own.
    """
    roots: dict[int, int] = {}
    stored, writes = {}, Counter[int]()
    for item in index.body:
        if item.op in (*ACCESS_CHAINS, "OpCopyObject"):
            roots[item.id] = roots.get(item.operands[0], item.operands[0])
        elif item.op in ("OpStore", "OpFunctionCall", "OpCopyMemory", "OpExtInst"):
            writes.update(roots.get(id, id) for id in item.operands)
            value = index.by_id.get(item.operands[-1])
            if item.op != "OpStore" or not value or value.op != "OpConstantComposite":
                continue
            if index.by_id[value.type].op in ARRAYS:
                stored[item.operands[0]] = value.id
    return {variable: value for variable, value in stored.items() if writes[variable] == 1}


def mark_non_uniform(c: Context) -> None:
    """The decoration may be on an index or on anything made from it, so follow it back."""
    for item in reversed(c.index.body):
        if item.id in c.non_uniform or "NonUniform" in c.index.decorations(item.id):
            c.non_uniform.add(item.id)
            if item.op in (*ACCESS_CHAINS, "OpLoad", "OpCopyObject", "OpImageTexelPointer"):
                c.non_uniform.add(item.operands[0])


def declare(c: Context, item: Instruction, table: int | None) -> Reference:
    storage, decorations = storage_class(item), c.index.decorations(item.id)
    laid = Laid(c.index.pointee(item).id)
    if storage in _BOUND:
        is_sampler = c.index.unwrap(c.index.pointee(item))[1].op == "OpTypeSampler"
        numbers = (decorations.get(name, (0,))[0] for name in ("DescriptorSet", "Binding"))
        slot = Slot("push") if storage == "PushConstant" else Slot("s" * is_sampler, *numbers)
        return Bound(laid.type, slot)
    if storage not in _SPACES:
        name = (
            enum_name("BuiltIn", *decorations["BuiltIn"]) if "BuiltIn" in decorations else storage
        )
        if name in _INPUTS:
            axes = range(len(c.types.scalars(laid.type)))
            return Given(name, [c.builder.op("input", detail=(_INPUTS[name], n)) for n in axes])
        return Given(name, [c.builder.op(_WAVE_INPUTS[name])] if name in _WAVE_INPUTS else [])
    name = c.index.name(item.id)
    size, space = c.types.size(laid), _SPACES[storage]
    if table and space == "private":
        data = bytearray(size)
        for offset, value in zip(c.types.offsets(laid), c.values[table], strict=True):
            data[offset : offset + value.type.itemsize] = value.constant.tobytes()
        return InMemory(laid, c.builder.variable(name, "constant", size, bytes(data)))
    found = InMemory(laid, c.builder.variable(name, space, size))
    if item.operands[1:]:
        _write(c, found, c.values[item.operands[1]])
    return found


def _reference(c: Context, id: int) -> Reference:
    found = c.values[id]
    if isinstance(found, InMemory | Bound | Given):
        return found
    if not isinstance(found, list | tuple):
        raise Unsupported("copying a ray query")
    builder, (address,) = c.builder, found
    number = builder.cast("convert", builder.op("shr", address, ADDRESS_BITS), U32)
    pointer = Pointer(builder.descriptor(ADDRESSED, number, non_uniform=True), "resource")
    offset = builder.op("and", address, (1 << ADDRESS_BITS) - 1)
    return InMemory(Laid(c.types.operands(c.type_of[id])[1]), builder.index(pointer, offset, 1))


def _memory(c: Context, reference: Reference) -> InMemory:
    if isinstance(reference, Given):
        raise Unsupported(f"this use of the SPIR-V variable {reference.name}")
    if isinstance(reference, InMemory):
        return reference
    handle = c.builder.descriptor(reference.slot, reference.index, reference.non_uniform)
    return InMemory(Laid(reference.type), Pointer(handle, "resource"))


def _step(c: Context, reference: Reference, index: Value) -> Reference:
    builder, types = c.builder, c.types
    if isinstance(reference, Given) and index.constant is not None:
        return replace(reference, values=reference.values[index.constant :][:1])
    if isinstance(reference, Bound) and types.op(reference.type) in ARRAYS:
        index = builder.cast("convert", index, U32)
        if reference.index is not ZERO:
            index = builder.mad(reference.index, types.count(reference.type), index)
        return replace(reference, type=types.operands(reference.type)[0], index=index)
    place = _memory(c, reference)
    if types.op(place.laid.type) == "OpTypeStruct":
        offset, member = types.members(place.laid.type)[index.constant]
        return InMemory(member, place.pointer.plus(offset))
    stride, element = types.element(place.laid)
    return InMemory(element, builder.index(place.pointer, index, stride))


def _chain(c: Context, item: Instruction) -> Reference:
    reference = _reference(c, item.operands[0])
    if isinstance(reference, Bound) and not c.non_uniform.isdisjoint((item.id, *item.operands)):
        reference = replace(reference, non_uniform=True)
    for (index,) in c.args(item, 1):
        reference = _step(c, reference, index)
    return reference


def _read(c: Context, reference: Reference) -> Scalars:
    builder, types = c.builder, c.types
    if isinstance(reference, Given) and reference.values:
        return reference.values
    if isinstance(reference, Bound) and types.op(reference.type) in ARRAYS:
        elements = (constant(U32, n) for n in range(types.count(reference.type)))
        return [value for n in elements for value in _read(c, _step(c, reference, n))]
    if isinstance(reference, Bound) and types.op(reference.type) != "OpTypeStruct":
        slots = [reference.slot, reference.slot._replace(table="s")]
        used = slots[: len(types.scalars(reference.type))]
        return [builder.descriptor(slot, reference.index, reference.non_uniform) for slot in used]
    place = _memory(c, reference)
    scalars = zip(types.offsets(place.laid), types.scalars(place.laid.type), strict=True)
    return [builder.load(place.pointer.plus(offset), type) for offset, type in scalars]


def _write(c: Context, reference: Reference, values: Scalars) -> None:
    place = _memory(c, reference)
    if not isinstance(values, list):
        raise Unsupported("storing a SPIR-V pointer")
    if place.pointer.space != "constant":
        for offset, value in zip(c.types.offsets(place.laid), values, strict=True):
            c.builder.store(place.pointer.plus(offset), value)


def _array_length(c: Context, item: Instruction) -> Scalars:
    place, op = _memory(c, _reference(c, item.operands[0])), c.builder.op
    offset, array = c.types.members(place.laid.type)[item.operands[1]]
    size = op("sub", op("byte_size", place.pointer.handle), offset)
    return [op("udiv", size, c.types.element(array)[0])]


def _texel_pointer(c: Context, item: Instruction) -> Reference:
    (image,) = _read(c, _reference(c, item.operands[0]))
    pointer = c.builder.texel_pointer(image, c.values[item.operands[1]])
    return InMemory(Laid(c.types.operands(item.type)[1]), pointer)


def _atomic(c: Context, item: Instruction) -> Scalars:
    pointer = _memory(c, _reference(c, item.operands[0])).pointer
    name = item.op.removeprefix("OpAtomic")
    if name == "CompareExchange":
        (value,), (expected,) = c.args(item, 4)
        return [c.builder.atomic("compare_exchange", pointer, value, expected)]
    return [c.builder.atomic(_ATOMICS[name], pointer, *c.values[item.operands[3]])]


TRANSLATIONS: dict[str, Translation] = {
    **dict.fromkeys(ACCESS_CHAINS, _chain),
    **{f"OpAtomic{name}": _atomic for name in (*_ATOMICS, "CompareExchange")},
    "OpLoad": lambda c, item: _read(c, _reference(c, item.operands[0])),
    "OpStore": lambda c, item: _write(
        c, _reference(c, item.operands[0]), c.values[item.operands[1]]
    ),
    "OpCopyMemory": lambda c, item: _write(
        c, _reference(c, item.operands[0]), _read(c, _reference(c, item.operands[1]))
    ),
    "OpArrayLength": _array_length,
    "OpImageTexelPointer": _texel_pointer,
}
