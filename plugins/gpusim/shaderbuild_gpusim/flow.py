"""Control- and data-flow analysis of the IR."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from shaderbuild_gpusim.ir import Block, Edge, Instruction, Program, Value

Node = TypeVar("Node", bound=Hashable)

WRITES = frozenset({"store", "atomic", "texel_store"})
_KEPT = WRITES | {"barrier", "probe", "ray"}


def reverse_postorder(start: Node, successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """A node's first successor comes last, after all that only the others reach."""
    order, seen, stack = [], {start}, [(start, iter(successors(start)))]
    while stack:
        for following in stack[-1][1]:
            if following not in seen:
                seen.add(following)
                stack.append((following, iter(successors(following))))
                break
        else:
            order.append(stack.pop()[0])
    return order[::-1]


def reachable(starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> set[Node]:
    seen = set(starts)
    stack = list(seen)
    while stack:
        for following in successors(stack.pop()):
            if following not in seen:
                seen.add(following)
                stack.append(following)
    return seen


def targets(block: Block) -> list[Block]:
    return [edge.target for edge in block.edges]


def join_loops(entry: Block) -> None:
    """Give unstructured code the joins that SPIR-V declares: each loop's exits, and one latch."""
    order = reverse_postorder(entry, targets)
    position: dict[Block, float] = {block: index for index, block in enumerate(order)}
    sources = defaultdict(list)
    for block in order:
        for target in targets(block):
            sources[target].append(block)
    for header in order:
        ends = [block for block in sources[header] if position[block] >= position[header]]
        if not ends:
            continue
        earlier = {b for b in position if position[b] <= position[header]}
        body = reachable(ends, lambda b, stop=earlier: () if b in stop else sources[b])  # type: ignore[misc]
        body.add(header)
        exits = {target for block in body for target in targets(block)} - body
        latch = Block(edges=[Edge(header)], ordinal=ends[-1].ordinal)
        position[latch] = max(position[block] for block in body) + 0.5
        for edge in (edge for block in ends for edge in block.edges if edge.target is header):
            edge.target = latch
        header.joins = [*sorted(exits, key=position.__getitem__, reverse=True), latch]


def finish(entry: Block) -> list[Block]:
    """Sort the blocks, each join after all that leads to it, and drop what has no effect."""
    live = reachable([entry], targets)
    order = reverse_postorder(entry, lambda block: block.joins + targets(block)[::-1])
    blocks = [block for block in order if block in live]
    needs: dict[Value, list[Value]] = defaultdict(list)
    roots = [block.selector for block in blocks if block.selector]
    for block in blocks:
        for instruction in block.instructions:
            if instruction.op in _KEPT:
                roots += instruction.args
            for result in instruction.results:
                needs[result] += instruction.args
        for edge in block.edges:
            for destination, source in edge.moves.items():
                needs[destination].append(source)
    used = reachable(roots, needs.__getitem__)
    for block in blocks:
        block.instructions = [
            each
            for each in block.instructions
            if each.op in _KEPT or not used.isdisjoint(each.results)
        ]
        for instruction in block.instructions:
            if used.isdisjoint(instruction.results):
                instruction.results = ()
        for edge in block.edges:
            edge.moves = {to: source for to, source in edge.moves.items() if to in used}
    return blocks


def live_on_entry(blocks: list[Block]) -> dict[Block, set[Value]]:
    """The values, other than constants, that are read from each block onwards."""
    reads, defines = {}, {}
    for block in blocks:
        defines[block] = {result for each in block.instructions for result in each.results}
        used = {arg for each in block.instructions for arg in each.args}
        used.update([block.selector] if block.selector else [])
        used.update(source for edge in block.edges for source in edge.moves.values())
        reads[block] = {value for value in used - defines[block] if value.constant is None}
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            before = len(reads[block])
            for edge in block.edges:
                reads[block] |= reads[edge.target].difference(edge.moves, defines[block])
            changed |= len(reads[block]) != before
    return reads


def dependents(
    program: Program, seeds: Iterable[Value], *, control: bool = False
) -> set[Value | Instruction | Block]:
    """All that the seeds can influence, through values and the program's variables.

    With `control`, a branch also influences the writes and the moves that it decides.
    """
    users: dict[Value | Instruction | Block, list[Value | Instruction | Block]] = defaultdict(list)
    position = {block: index for index, block in enumerate(program.blocks)}
    for block in program.blocks:
        for instruction in block.instructions:
            for arg in instruction.args:
                users[arg].append(instruction)
            users[instruction] += instruction.results
            if instruction.op in ("store", "atomic") and instruction.detail.space != "resource":
                users[instruction].append(instruction.args[0])
            if instruction.op in WRITES:
                users[block].append(instruction)
        for edge in block.edges:
            for destination, source in edge.moves.items():
                users[source].append(destination)
                users[block].append(destination)
        if control and block.selector:
            users[block.selector] += _decided_by(block, position)
            users[block.selector] += [to for edge in block.edges for to in edge.moves]
    return reachable(seeds, users.__getitem__)


def _decided_by(branch: Block, position: dict[Block, int]) -> set[Block]:
    """The blocks that run between a branch and the place where all its lanes meet again."""
    waiting, decided, escaped = set(targets(branch)), set[Block](), False
    while len(waiting) > 1 or (waiting and escaped):
        block = min(waiting, key=position.__getitem__)
        waiting.remove(block)
        decided.add(block)
        escaped |= not block.edges
        waiting.update(target for target in targets(block) if target not in decided)
    return decided
