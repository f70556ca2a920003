"""Reflection of a DXIL container.

Names and layouts are in the STAT part, a copy of the module without function bodies.
"""

import struct
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from shaderbuild.errors import BinaryError
from shaderbuild_backend_dxil.module import GROUPSHARED, Module
from shaderbuild_reflect import layout
from shaderbuild_reflect.dxil.entries import STAGES, read_entry
from shaderbuild_reflect.dxil.members import Types
from shaderbuild_reflect.dxil.resources import indexing, read_heaps, read_resources
from shaderbuild_reflect.dxil.root_signature import read_root_signature
from shaderbuild_reflect.dxil.subobjects import read_subobjects
from shaderbuild_reflect.model import Reflection, least_uniform

# By bit of the SFI0 part.
_FEATURES = """
    Doubles RawAndStructuredBuffers UAVsAtEveryStage 64UAVs MinimumPrecision DoubleExtensions
    ShaderExtensions Level9ComparisonFiltering TiledResources StencilRef InnerCoverage
    TypedUAVLoadAdditionalFormats ROVs ViewportAndRTArrayIndexFromAnyStage WaveOps Int64Ops ViewID
    Barycentrics NativeLowPrecision ShadingRate RaytracingTier1_1 SamplerFeedback
    AtomicInt64OnTypedResource AtomicInt64OnGroupShared DerivativesInMeshAndAmpShaders
    ResourceDescriptorHeapIndexing SamplerDescriptorHeapIndexing Reserved AtomicInt64OnHeapResource
    AdvancedTextureOps WriteableMSAATextures SampleCmpGradientOrBias ExtendedCommandInfo
""".split()
_OFFLINE = 15  # the minor version of lib_6_x
_HEAP_FEATURES = 0b11 << _FEATURES.index("ResourceDescriptorHeapIndexing")


def reflect_dxil(parts: Mapping[str, bytes], disassemble: Callable[[bytes], str]) -> Reflection:
    root = read_root_signature(parts["RTS0"]) if "RTS0" in parts else None
    if root and len(parts) == 1:
        return Reflection("dxil", root.version, "rootsig", (), root_signature=root)
    if "DXIL" not in parts:
        raise BinaryError(f"the container has no DXIL part, only {', '.join(parts) or 'a header'}")
    (version,) = struct.unpack_from("<I", parts["DXIL"])
    (features,) = struct.unpack_from("<Q", parts.get("SFI0", bytes(8)))
    stage = STAGES[version >> 16]
    text = disassemble(parts.get("STAT") or parts["DXIL"])
    module = Module(text)
    types = Types(module)
    resources = list(read_resources(module, types))
    # The code costs as much again to disassemble, and most shaders have nothing to find in it.
    if "STAT" in parts and (
        features & _HEAP_FEATURES
        or stage in ("mesh", "amplification", "library")
        or any(resource.is_array for resource, _ in resources)
    ):
        try:
            text = disassemble(parts["DXIL"])
        except ValueError:
            # DXC cannot read back some of the libraries that it makes for offline linking.
            if version & 15 != _OFFLINE:
                raise
    indexed = indexing(text, stage == "library")
    bodies = {name: function.body for name, function in Module(text).functions.items()}
    counters = [item for node in module.metadata("dx.counters") for item in node]
    counts = dict(zip(counters[::2], counters[1::2], strict=True))
    total = counts.pop("insts", None) or sum(body.count("\n  ") for body in bodies.values())
    return Reflection(
        target="dxil",
        version=f"{version >> 4 & 15}.{version & 15}",
        stage=stage,
        entry_points=tuple(
            read_entry(record, stage, types, bodies.get(record[0].name, ""))
            for record in module.metadata("dx.entryPoints")
            if record[0]
        ),
        resources=tuple(
            replace(item, indexing=least_uniform(*(indexed.get(key, "constant") for key in keys)))
            for item, keys in resources
        ),
        heaps=read_heaps(text),
        groupshared_bytes=sum(
            layout.packed_size(layout.pack((types.shape(variable.type),)))
            for variable in module.globals.values()
            if variable.space == GROUPSHARED
        ),
        root_signature=root,
        subobjects=read_subobjects(parts["RDAT"]) if "RDAT" in parts else (),
        capabilities=tuple(name for bit, name in enumerate(_FEATURES) if features >> bit & 1),
        instructions={"total": total, **counts},
    )
