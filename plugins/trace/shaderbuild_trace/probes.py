"""Instructions that tell a recorder which line runs, and what it assigns."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from shaderbuild_gpusim import flow
from shaderbuild_gpusim.builder import ZERO, Builder
from shaderbuild_gpusim.checkers.undefined import Undefined
from shaderbuild_gpusim.findings import Findings
from shaderbuild_gpusim.graphics.ports import Read
from shaderbuild_gpusim.ir import U16, Block, Data, Instruction, Program, Slot, Value, constant
from shaderbuild_gpusim.lanes import Frame
from shaderbuild_gpusim.rays.intrinsics import casts
from shaderbuild_gpusim.rewrite import Rewriter
from shaderbuild_trace.values import Change

Naming = Callable[..., Iterable[Change]]
"""From one lane's values of a probe's arguments, with None for those that are undefined."""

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
    indices: int  # how many of the first arguments say where the others go


class Marker:
    """Marks are probes whose detail is not yet a function. `armed` makes it one."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._last: tuple[Block, Place] | None = None

    def reach(self, place: Place) -> None:
        if self._last != (self.builder.block, place):
            self.assign(place, None)

    def assign(self, place: Place, naming: Naming | None, *args: Value, indices: int = 0) -> None:
        if place.line:
            self._last = self.builder.block, place
            self.builder.emit(
                "probe", [], *args, detail=Mark(place, self.builder.ordinal, naming, indices)
            )


class _Armed(NamedTuple):
    mark: Mark
    listen: Callable[..., None]
    arguments: int

    def __call__(self, frame: Frame, *args: Data) -> None:
        self.listen(self.mark, frame, args[: self.arguments], args[self.arguments :])


class _Shadowing(Undefined):
    """Tells the marks which values come from memory that was never written."""

    def __init__(self, program: Program) -> None:
        super().__init__(Findings())
        self._payload = program.ports and program.ports.payload

    def start(self) -> None:
        super().start()
        if self._payload:  # it is filled from outside the program
            shadow = self.builder.variables[
                len(self._variables) + self._payload.handle.constant - 1
            ]
            shadow.initial = U16.type(1).tobytes() * (shadow.size // 2)

    def visit(self, instruction: Instruction) -> None:
        if not isinstance(instruction.detail, _Armed):
            return super().visit(instruction)
        shadows = map(self._shadow, instruction.args)
        self.builder.emit("probe", [], *instruction.args, *shadows, detail=instruction.detail)

    def _require(self, use: str, shadows: Sequence[Value], *handle: Value) -> None:
        """Reporting them is for `shaderbuild test`."""


def armed(program: Program, bound: Container[Slot], listen: Callable[..., None]) -> Program:
    """`listen` takes a mark, a frame, the mark's arguments and their shadows, if they have any."""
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
                mark = mark._replace(ordinal=each.ordinal)  # a library's have been moved since
                builder.emit("probe", [], *each.args, detail=_Armed(mark, listen, len(each.args)))

    hidden = unknown | {
        each for block in program.blocks if block in unknown for each in block.instructions
    }
    return _Shadowing(program).instrument(Arming().rewrite(program))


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
    """`use` is told of sampling, size queries and rays, with the handles."""

    class Telling(Rewriter):
        def visit(self, each: Instruction) -> None:
            if each.op in _QUIET or casts(each):
                handles = each.args[: _QUIET.get(each.op, 1)]
                self.builder.emit(
                    "probe", [], *handles, detail=lambda frame, *held: use(each, frame, held)
                )
            super().visit(each)

    return Telling().rewrite(program)
