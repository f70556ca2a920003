"""Turns small branches into selects: computing both sides costs less than splitting the lanes."""

from collections import Counter

from shaderbuild_gpusim import flow
from shaderbuild_gpusim.ir import BOOL, Block, Edge, Instruction, Program, Value
from shaderbuild_gpusim.ops import arithmetic
from shaderbuild_gpusim.rewrite import Rewriter

_MOST_INSTRUCTIONS = 8


def flattened(program: Program) -> Program:
    program = Rewriter().rewrite(program)
    entries = Counter(target for block in program.blocks for target in flow.targets(block))
    for block in reversed(program.blocks):
        if not block.selector or block.selector.type != BOOL:
            continue
        (first, taken), (second, other) = (_arm(edge, entries) for edge in block.edges)
        if taken.target is not other.target or taken.moves.keys() != other.moves.keys():
            continue
        block.instructions += first + second
        moves = {destination: Value(destination.type) for destination in taken.moves}
        for destination, chosen in moves.items():
            args = (block.selector, taken.moves[destination], other.moves[destination])
            block.instructions.append(Instruction("select", (chosen,), args, None, block.ordinal))
        block.selector, block.edges = None, [Edge(taken.target, moves=moves)]
    live = flow.reachable(program.blocks[:1], flow.targets)
    program.blocks = [block for block in program.blocks if block in live]
    return program


def _arm(edge: Edge, entries: Counter[Block]) -> tuple[list[Instruction], Edge]:
    """The arithmetic that only this edge leads to, and the edge after it."""
    block = edge.target
    alone = entries[block] == 1 and not edge.moves and len(block.edges) == 1
    if not alone or len(block.instructions) > _MOST_INSTRUCTIONS:
        return [], edge
    for each in block.instructions:
        if not each.results or not arithmetic.function(each.op, each.results[0].type, each.detail):
            return [], edge
    return block.instructions, block.edges[0]
