"""What the executor tells those who watch. Checkers and tracers are observers."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from shaderbuild_gpusim.ir import Data, Instruction, Program
from shaderbuild_gpusim.lanes import Batch, Frame
from shaderbuild_gpusim.storage import Memory, Table

Kind = Literal["load", "store", "atomic"]
VERBS: dict[Kind, str] = {"load": "reads", "store": "writes", "atomic": "atomically updates"}


class Access(NamedTuple):
    kind: Kind
    instruction: Instruction
    frame: Frame
    memory: Memory
    position: Data  # in bytes, among all the copies of a group's or a lane's variable
    size: int
    value: Data = None  # of a store, which has not happened yet; a row for each texel


class Observer:
    def instrument(self, program: Program) -> Program:
        """A copy of the program with more instructions, such as probes, for seeing values."""
        return program

    def begin(self, batch: Batch) -> None:
        """A batch starts, with fresh variables."""

    def access(self, access: Access) -> None:
        """Lanes reach memory within its bounds."""

    def outside(self, access: Access, where: str) -> None:
        """Lanes miss the memory that they address. `where` is the first one's address."""

    def barrier(self, instruction: Instruction, frame: Frame) -> None:
        """Lanes reach a barrier."""

    def descriptor(self, instruction: Instruction, frame: Frame, table: Table, index: Data) -> None:
        """Lanes choose descriptors, whether or not any is there."""


def instrumented(program: Program, observers: Iterable[Observer]) -> Program:
    for observer in observers:
        program = observer.instrument(program)
    return program
