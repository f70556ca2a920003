"""Copies a program with additions, for observers that need to see or change values."""

from dataclasses import replace

from shaderbuild_gpusim.builder import Builder
from shaderbuild_gpusim.ir import Block, Edge, Instruction, Program


class Rewriter:
    def rewrite(self, program: Program) -> Program:
        builder = self.builder = Builder(program.variables)
        self.start()
        copies = {block: Block(ordinal=block.ordinal) for block in program.blocks}
        for block, builder.block in copies.items():
            for instruction in block.instructions:
                builder.ordinal = instruction.ordinal
                self.visit(instruction)
            builder.ordinal = block.ordinal
            edges = (Edge(copies[edge.target], edge.case, dict(edge.moves)) for edge in block.edges)
            builder.branch(block.selector, *edges)
            self.leave(builder.block)
        return replace(program, blocks=list(copies.values()), variables=builder.variables)

    def start(self) -> None:
        """Variables may be added."""

    def visit(self, instruction: Instruction) -> None:
        self.builder.block.instructions.append(instruction)

    def leave(self, block: Block) -> None:
        """The copy of a block is complete, with its edges."""
