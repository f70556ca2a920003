"""Reflection of a SPIR-V module."""

import collections
import math
import struct
from collections.abc import Iterator

from shaderbuild.errors import BinaryError
from shaderbuild_backend_spirv.grammar import enum_name, enum_value
from shaderbuild_backend_spirv.index import Index
from shaderbuild_backend_spirv.module import Instruction, opcode, parse, read_string
from shaderbuild_reflect import layout
from shaderbuild_reflect.model import (
    HEAPS,
    Heap,
    PushConstants,
    Reflection,
    SpecializationConstant,
    least_uniform,
)
from shaderbuild_reflect.spirv.entries import PAYLOAD, read_entry
from shaderbuild_reflect.spirv.members import Types, scalar
from shaderbuild_reflect.spirv.resources import read_resources

_LINKAGE = enum_value("Capability", "Linkage")
_RAY_STAGES = ("raygeneration", "intersection", "anyhit", "closesthit", "miss", "callable")


def reflect_spirv(binary: bytes) -> Reflection:
    module = parse(binary)
    index = Index(module)
    counts = collections.Counter([item.op for item in index.body])
    _require_whole(index, counts)
    types = Types(index)
    entries = tuple(read_entry(index, types, entry) for entry in index.by_op["OpEntryPoint"])
    single = len(entries) == 1 and entries[0].stage not in _RAY_STAGES
    stage = entries[0].stage if single else "library"
    resources = read_resources(index, types)
    shared = index.variables("Workgroup", PAYLOAD if stage == "amplification" else "")
    return Reflection(
        target="spirv",
        version=f"{module.version >> 16 & 255}.{module.version >> 8 & 255}",
        stage=stage,
        entry_points=entries,
        resources=resources,
        heaps=tuple(
            Heap(heap, least_uniform(*uses))
            for name, heap in HEAPS.items()
            if (uses := [resource.indexing for resource in resources if resource.name == name])
        ),
        push_constants=tuple(
            _push_constants(index, types, block) for block in index.variables("PushConstant")
        ),
        specialization_constants=tuple(_specialization_constants(index)),
        groupshared_bytes=sum(
            layout.packed_size(layout.pack((types.member(index.pointee(v)),))) for v in shared
        ),
        capabilities=tuple(
            enum_name("Capability", item.operands[0]) for item in index.by_op["OpCapability"]
        ),
        extensions=tuple(read_string(item.operands)[0] for item in index.by_op["OpExtension"]),
        instructions=_by_group(counts),
    )


def _require_whole(index: Index, counts: collections.Counter[str]) -> None:
    """Catch a cut between two instructions, which parses."""
    needed = {entry.operands[1] for entry in index.by_op["OpEntryPoint"]}
    if counts["OpFunctionCall"]:
        needed.update(item.operands[0] for item in index.body if item.op == "OpFunctionCall")
    missing = needed.difference([item.id for item in index.body if item.op == "OpFunction"])
    # Only a library for linking may have no function at all.
    linkage = any(item.operands == (_LINKAGE,) for item in index.by_op["OpCapability"])
    empty = not (index.body or (linkage and index.by_op["OpMemoryModel"]))
    if missing or empty or counts["OpFunction"] != counts["OpFunctionEnd"]:
        raise BinaryError("the SPIR-V module is truncated: a function is missing or has no end")


def _push_constants(index: Index, types: Types, variable: Instruction) -> PushConstants:
    members = types.fields(index.pointee(variable))
    # Vulkan wants both ends of a range on a multiple of 4.
    start = min((member.offset for member in members), default=0) // 4 * 4
    size = layout.round_up(layout.extent(members), 4) - start
    return PushConstants(index.name(variable.id), start, size, members)


def _specialization_constants(index: Index) -> Iterator[SpecializationConstant]:
    for op in ("OpSpecConstant", "OpSpecConstantTrue", "OpSpecConstantFalse"):
        for item in index.by_op[op]:
            for number in index.decorations(item.id).get("SpecId", ()):
                kind = scalar(index.by_id[item.type])
                default = _literal(kind, item.operands) if item.operands else op.endswith("True")
                yield SpecializationConstant(index.name(item.id), number, kind, default)


def _literal(kind: str, words: tuple[int, ...]) -> int | float | str:
    data = struct.pack(f"<{len(words)}I", *words)[: layout.scalar_size(kind)]
    if not kind.startswith("float"):
        return int.from_bytes(data, "little", signed=kind.startswith("int"))
    value: float = struct.unpack({2: "<e", 4: "<f", 8: "<d"}[len(data)], data)[0]
    return value if math.isfinite(value) else str(value)


def _by_group(counts: collections.Counter[str]) -> dict[str, int]:
    groups: dict[str, int] = collections.defaultdict(int)
    for op, count in counts.items():
        groups[opcode(op).group.lower().replace("-", "_")] += count
    groups.pop("debug", None)
    return {"total": sum(groups.values()), **dict(sorted(groups.items()))}
