"""Tells a finding whose cause is in the code from one that an input could cause."""

from collections import defaultdict

from msgspec.structs import replace

from shaderbuild_gpusim import binding, flow
from shaderbuild_gpusim.api import Finding, Shader
from shaderbuild_gpusim.cases.made_up import MOST_BOUND
from shaderbuild_gpusim.cases.rounds import Seen
from shaderbuild_gpusim.ir import Block, Instruction, Value

_READS = ("texel_load", "sample", "gather", "lod", "byte_size", "texture_size", "ray")


class Influence:
    """What a shader's inputs can decide."""

    def __init__(self, shader: Shader) -> None:
        program = self._program = shader.program()
        self._resources = binding.interface(shader.reflection)
        self._at: dict[int | None, list[tuple[Block, Instruction]]] = defaultdict(list)
        seeds: list[Value] = []
        for block in program.blocks:
            for each in block.instructions:
                self._at[each.ordinal].append((block, each))
                in_memory = each.op in ("load", "atomic") and each.detail.space == "resource"
                seeds += each.results if in_memory or each.op in _READS else ()
        self._values = flow.dependents(program, seeds)
        self._control = flow.dependents(program, seeds, control=True)

    def spares(self, finding: Finding) -> bool:
        """Whether the finding's cause is in the code alone."""
        resource = self._resources.get(finding.resource.partition("[")[0])
        involved = self._at[finding.ordinal]
        match finding.code:
            case "step-limit":
                ends = (b for b in self._program.blocks if b.ordinal == finding.ordinal)
                return self._control.isdisjoint(ends)
            case "data-race":
                involved = involved + self._at[finding.other]
                # Data that lets only one thread write is a common contract.
                if all(i.op != "load" and block in self._control for block, i in involved) and any(
                    self._decided_by_data(block) for block, _ in involved
                ):
                    return False
            case "out-of-bounds" if resource and (
                resource.is_array or resource.kind != "constant_buffer"
            ):
                is_descriptor = finding.resource == resource.name and resource.is_array
                if (
                    not is_descriptor
                    or resource.count == "unbounded"
                    or resource.count > MOST_BOUND
                ):
                    return False
            case "uninitialized-read" if resource or not finding.resource:
                if self._input_chooses_undefined():
                    return False
            case "uninitialized-read":
                handles = {each.args[0] for _, each in involved if each.args}
                stores = (pair for pairs in self._at.values() for pair in pairs)
                involved = involved + [
                    (b, i) for b, i in stores if i.op in flow.WRITES and i.args[0] in handles
                ]
        return not any(self._moves_with_input(each) for _, each in involved)

    def weighed(self, seen: Seen) -> Seen:
        """A read that a later write races with often goes unused, or is right either way."""
        earlier = {each.op for _, each in self._at[seen.finding.other]}
        after_read = seen.finding.code == "data-race" and earlier.isdisjoint(flow.WRITES)
        if after_read and not self._loses_updates(seen.finding):
            return seen._replace(finding=replace(seen.finding, severity="warning"))
        return seen

    def _loses_updates(self, race: Finding) -> bool:
        """Whether it is `x += y` on one `x` by several threads, which is never right."""
        made_by = {result: each for each in self._program.instructions() for result in each.results}

        def same(a: Value, b: Value) -> bool:
            x, y = made_by.get(a), made_by.get(b)
            if a is b or not x or not y:
                return a is b or (a.constant is not None and bool(a.constant == b.constant))
            alike = (x.op, x.detail) == (y.op, y.detail) and x.op in ("address", "descriptor")
            return alike and all(map(same, x.args, y.args))

        for _, store in self._at[race.ordinal]:
            total = made_by.get(store.args[2]) if store.op == "store" else None
            for load in map(made_by.get, total.args if total and total.op == "add" else ()):
                raced = load and (load.ordinal, load.detail) == (race.other, store.detail)
                if load and raced and all(map(same, load.args, store.args)):
                    return True
        return False

    def _moves_with_input(self, instruction: Instruction) -> bool:
        places = {"descriptor": 1, "texel_load": 5, "texel_store": 5, "wave_read": 2}
        args = instruction.args[: places.get(instruction.op, 2)]
        if instruction.op in ("load", "store", "atomic", "wave_read"):
            # A variable's handle stands for its contents, which are not its address.
            args = tuple(
                arg for arg in args[instruction.op == "wave_read" :] if arg.constant is None
            )
        elif instruction.op not in places:
            return False
        return not self._values.isdisjoint(args)

    def _decided_by_data(self, block: Block) -> bool:
        """Whether a value that differs from thread to thread and comes from the input does."""
        instructions = list(self._program.instructions())
        ids = flow.dependents(
            self._program, (i.results[0] for i in instructions if i.op == "input")
        )
        # A ray query's results depend on its ray, though that is not among their arguments.
        reads = [i for i in instructions if i in ids or i.op == "ray"]
        reads = [i for i in reads if i.op in ("load", "atomic", *_READS)]
        data = [result for each in reads for result in each.results if result in self._values]
        return block in flow.dependents(self._program, data, control=True)

    def _input_chooses_undefined(self) -> bool:
        """As a switch without a default does, on a mode that has only a few valid values."""
        for block in self._program.blocks:
            merges = any(s.undefined for edge in block.edges for s in edge.moves.values())
            if merges and (block in self._control or block.selector in self._control):
                return True
            for each in block.instructions:
                picks = each.op == "select" and any(arg.undefined for arg in each.args)
                if picks and each.args[0] in self._control:
                    return True
        return False
