"""A DXIL module's entry points and their signatures."""

import re
from typing import Any, Literal

from msgspec.structs import replace

from shaderbuild_backend_dxil.module import tags
from shaderbuild_backend_dxil.types import NAME, parse_type
from shaderbuild_reflect import layout
from shaderbuild_reflect.dxil.members import SCALARS, Types
from shaderbuild_reflect.model import EntryPoint, Mesh, Payload, Varying

STAGES = (
    "pixel vertex geometry hull domain compute library raygeneration intersection anyhit "
    "closesthit miss callable mesh amplification node"
).split()
"""By DXIL's ShaderKind."""

_THREADS, _KIND, _MESH, _AMPLIFICATION, _WAVE_SIZE, _WAVE_RANGE = 4, 8, 9, 10, 11, 23
_MANGLED = re.compile(r"\x01\?([^@]+)")
_PAYLOAD = re.compile(
    rf"(%{NAME})\* @\"?dx\.op\.getMeshPayload"
    rf"|dx\.op\.dispatchMesh[^(]*\((?:i32[^,]*, ){{4}}(%{NAME})"
)


def read_entry(record: Any, stage: str, types: Types, code: str) -> EntryPoint:
    """`code` is the function's body, and is needed only for a payload."""
    _, name, signatures, _, properties = record
    found = tags(properties)
    stage = STAGES[found[_KIND]] if _KIND in found else stage
    inputs, outputs, extra = (
        [varying for element in elements or () for varying in _varyings(element)]
        for elements in signatures or ((), (), ())
    )
    rate: Literal["primitive", "patch"] = "primitive" if stage == "mesh" else "patch"
    others = tuple(replace(varying, rate=rate) for varying in extra)
    entry = EntryPoint(
        name=mangled[1] if (mangled := _MANGLED.match(name)) else name,
        stage=stage,
        inputs=(*inputs, *(others if stage == "domain" else ())),
        outputs=(*outputs, *(others if stage != "domain" else ())),
        group_size=found.get(_THREADS),
    )
    if waves := found.get(_WAVE_RANGE) or found.get(_WAVE_SIZE):
        entry = replace(entry, wave_size=(waves[0], max(waves[:2])))
    if _MESH in found:
        _, vertices, primitives, topology, _ = found[_MESH]
        entry = replace(entry, mesh=Mesh(vertices, primitives, ("", "line", "triangle")[topology]))
    if state := found.get(_MESH) or found.get(_AMPLIFICATION):
        entry = replace(entry, group_size=state[0], payload=_payload(state[-1], types, code))
    return entry


def _payload(size: int, types: Types, code: str) -> Payload | None:
    if use := _PAYLOAD.search(code):
        return Payload(size, layout.pack(types.fields(parse_type(use[1] or use[2]))))
    return Payload(size) if size else None


def _varyings(element: Any) -> list[Varying]:
    _, name, component, system, indices, mode, rows, columns, row, column = element[:10]
    whole = Varying(
        semantic=f"{name.upper()}{indices[0]}",
        type=SCALARS[component],
        components=columns,
        rows=rows,
        location=row if row >= 0 else None,
        component=max(column, 0),
        system_value=name if system else None,
        interpolation="flat" if mode == 1 else "noperspective" if mode in (4, 5, 7) else "linear",
        sampling="centroid" if mode in (3, 5) else "sample" if mode in (6, 7) else "center",
    )
    if indices[:rows] == tuple(range(indices[0], indices[0] + rows)):
        return [whole]
    # A field of an array of structs has its rows together, but not its semantic indices.
    return [
        replace(whole, semantic=f"{name.upper()}{index}", rows=1, location=row + at)
        for at, index in enumerate(indices[:rows])
    ]
