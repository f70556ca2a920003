"""Instructions that tell a recorder which line runs, and what it assigns."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from shaderbuild_gpusim import flow
from shaderbuild_gpusim.builder import ZERO, Builder
from shaderbuild_gpusim.graphics.ports import Read
from shaderbuild_gpusim.ir import Block, Data, Instruction, Program, Slot, Value, constant
from shaderbuild_gpusim.lanes import Frame
from shaderbuild_gpusim.rewrite import Rewriter
from shaderbuild_trace.values import Change

Naming = Callable[..., Iterable[Change]]
"""From one lane's values of a probe's arguments."""

Use = Callable[[Instruction, Frame, Sequence[Data]], None]

# These reach a resource without an event. Each has this many handles as its first arguments.
_QUIET = {"sample": 2, "gather": 2, "lod": 2, "texture_size": 1, "byte_size": 1}


class Place(NamedTuple):
    file: str
    line: int


class Mark(NamedTuple):
    place: Place
    ordinal: int
    naming: Naming | None


class Marker:
    """Marks are probes whose detail is not yet a function. `armed` makes it one."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._last: tuple[Block, Place] | None = None

    def reach(self, place: Place) -> None:
        if self._last != (self._builder.block, place):
            self.assign(place, None)

    def assign(self, place: Place, naming: Naming | None, *args: Value) -> None:
        if place.line and not any(arg.undefined for arg in args):
            self._last = self._builder.block, place
            self._builder.emit(
                "probe", [], *args, detail=Mark(place, self._builder.ordinal, naming)
            )


def armed(program: Program, bound: Container[Slot], listen: Callable[..., None]) -> Program:
    """`listen` takes a mark, a frame and the mark's arguments."""
    # Debug info may name a value on a path that never computes it.
    unsure = flow.live_on_entry(program.blocks)[program.blocks[0]]
    # Code that the optimiser removes may use a resource that nothing is bound to.
    unbound = [
        each
        for each in program.instructions()
        if each.op == "descriptor" and each.detail.slot not in bound
    ]
    unknown = flow.dependents(program, [each.results[0] for each in unbound], control=True)

    class Arming(Rewriter):
        def visit(self, each: Instruction) -> None:
            builder, mark = self.builder, each.detail
            if each in unbound:
                nothing = Instruction("and", each.results, (*each.args, ZERO), None, each.ordinal)
                super().visit(nothing)
            elif not isinstance(mark, Mark):
                super().visit(each)
            elif each not in hidden and unsure.isdisjoint(each.args):
                builder.emit("probe", [], *each.args, detail=lambda *args: listen(mark, *args))

    hidden = unknown | {
        each for block in program.blocks if block in unknown for each in block.instructions
    }
    return Arming().rewrite(program)


def stage_of(program: Program) -> str:
    return program.ports.stage if program.ports else "compute"


def with_attributes(
    program: Program, given: Container[str], lacks: Callable[[str], None]
) -> Program:
    """Without optimisation, a vertex shader also reads the attributes that it does not use."""

    class Zeroing(Rewriter):
        def visit(self, each: Instruction) -> None:
            if isinstance(each.detail, Read) and each.detail.cell.semantic not in given:
                lacks(each.detail.cell.semantic)
                zero = constant(each.detail.type, 0).constant
                each = replace(each, detail=lambda frame: [zero])
            super().visit(each)

    return Zeroing().rewrite(program)


def with_quiet_uses(program: Program, use: Use) -> Program:
    """`use` is told of sampling and of size queries, with the handles."""

    class Telling(Rewriter):
        def visit(self, each: Instruction) -> None:
            if each.op in _QUIET:
                handles = each.args[: _QUIET[each.op]]
                self.builder.emit(
                    "probe", [], *handles, detail=lambda frame, *held: use(each, frame, held)
                )
            super().visit(each)

    return Telling().rewrite(program)
