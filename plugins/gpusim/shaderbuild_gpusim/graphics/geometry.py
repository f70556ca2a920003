"""What a vertex or mesh shader hands to the rasteriser."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from shaderbuild_gpusim.graphics import ports
from shaderbuild_gpusim.graphics.ports import Output
from shaderbuild_gpusim.ir import Data

Wanted = Collection[Hashable] | None
"""The places that the pixel shader reads, or None if there is no pixel shader."""

_ALWAYS_USED = (ports.POSITION, ports.CLIP, ports.CULL, ports.CULLED, ports.INDICES)


@dataclass
class Geometry:
    """Each array has a row for a vertex or a primitive. `numbers` are the primitives' IDs."""

    vertices: dict[str, Data]
    primitives: dict[str, Data]
    indices: Data
    numbers: Data
    outputs: Sequence[Output]
    groups: Data = None  # each mesh group's launcher, x, y, z, vertex count and primitive count


def used(output: Output, wanted: Wanted) -> list[int]:
    return [
        column
        for column, cell in enumerate(output.cells)
        if wanted is None or cell.semantic in _ALWAYS_USED or cell.place in wanted
    ]


def by_semantic(found: Iterable[tuple[Output, list[Data]]]) -> dict[str, Data]:
    """From each output's rows, batch by batch. Every value is widened to 32 bits."""
    columns: dict[str, dict[int, Data]] = defaultdict(dict)
    for output, parts in found:
        rows = np.concatenate([np.zeros((0, len(output.cells)), output.type), *parts])
        for cell, column in zip(output.cells, rows.astype(f"{output.type.kind}4").T, strict=True):
            columns[cell.semantic][cell.component] = column
    return {name: np.stack([own[n] for n in sorted(own)], axis=1) for name, own in columns.items()}
