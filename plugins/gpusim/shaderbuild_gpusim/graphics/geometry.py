"""What a stage hands to the next one, or to the rasteriser."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from shaderbuild_gpusim.graphics import ports
from shaderbuild_gpusim.graphics.ports import Cell, Output
from shaderbuild_gpusim.ir import Data
from shaderbuild_gpusim.machine import BindingError

Wanted = Collection[Hashable] | None
"""The places that the next shader reads, or None if there is none."""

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

    def link(self, input: Cell) -> Cell:
        for cell in (cell for output in self.outputs for cell in output.cells):
            if cell.place == input.place:
                return cell
        raise BindingError(f"a shader reads `{input.semantic}`, which the stage before it lacks")


def used(output: Output, wanted: Wanted) -> list[int]:
    return [
        column
        for column, cell in enumerate(output.cells)
        if wanted is None or cell.semantic in _ALWAYS_USED or cell.place in wanted
    ]


def by_rate(
    outputs: Sequence[Output], parts: Sequence[list[Data]]
) -> tuple[dict[str, Data], dict[str, Data]]:
    """Those of vertices, and those of primitives or patches."""
    pairs = list(zip(outputs, parts, strict=True))
    return (
        by_semantic(pair for pair in pairs if pair[0].varying.rate == "vertex"),
        by_semantic(pair for pair in pairs if pair[0].varying.rate != "vertex"),
    )


def by_semantic(found: Iterable[tuple[Output, list[Data]]]) -> dict[str, Data]:
    """From each output's rows, batch by batch. Every value is widened to 32 bits."""
    columns: dict[str, dict[int, Data]] = defaultdict(dict)
    for output, parts in found:
        rows = np.concatenate([np.zeros((0, len(output.cells)), output.type), *parts])
        for cell, column in zip(output.cells, rows.astype(f"{output.type.kind}4").T, strict=True):
            columns[cell.semantic][cell.component] = column
    return {name: np.stack([own[n] for n in sorted(own)], axis=1) for name, own in columns.items()}
