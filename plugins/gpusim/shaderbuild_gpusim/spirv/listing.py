"""Numbers a module's instructions, and reads their debug locations."""

from collections.abc import Iterator, Sequence

from shaderbuild_backend_spirv.index import Index
from shaderbuild_backend_spirv.module import Instruction, read_string
from shaderbuild_gpusim.sites import Site

_DEBUG_LINE = 103


def instruction_set(index: Index, item: Instruction) -> str:
    return read_string(index.by_id[item.operands[0]].operands)[0] if item.op == "OpExtInst" else ""


def located(index: Index) -> Iterator[tuple[Instruction, Sequence[int]]]:
    """The instructions that have ordinals, each with the file's id, line and column, or nothing."""
    place: Sequence[int] = ()
    for item in index.body:
        if item.op in ("OpLine", "OpNoLine"):
            place = item.operands
        elif "DebugInfo" in instruction_set(index, item):
            if item.operands[1] == _DEBUG_LINE:
                source, line, _, column, _ = (index.by_id[id] for id in item.operands[2:])
                place = (source.operands[2], line.operands[0], column.operands[0])
        else:
            yield item, place


def sites(index: Index) -> list[Site]:
    return [
        Site(item.op, read_string(index.by_id[place[0]].operands)[0], *place[1:])
        if place
        else Site(item.op)
        for item, place in located(index)
    ]
