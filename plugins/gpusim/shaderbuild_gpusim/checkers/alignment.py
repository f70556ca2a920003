"""`misaligned-access`: a raw buffer's offset is not a multiple of what it reads or writes."""

from functools import partial

import numpy as np

from shaderbuild_gpusim.events import VERBS, Access, Kind, Observer
from shaderbuild_gpusim.findings import Finding, Findings
from shaderbuild_gpusim.ir import Data, Instruction, Program, Value
from shaderbuild_gpusim.lanes import Frame
from shaderbuild_gpusim.ops.memory import through_handle
from shaderbuild_gpusim.rewrite import Rewriter
from shaderbuild_gpusim.storage import Memory, alignment

CODE = "misaligned-access"


class Alignment(Rewriter, Observer):
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._in_bytes: dict[Value, Value] = {}
        self._halves: set[Value] = set()

    def instrument(self, program: Program) -> Program:
        """In SPIR-V a raw buffer is an array of words, so the offset is that before a `>> 2`."""
        words: dict[Value, Value] = {}
        self._in_bytes, self._halves = {}, set()
        for each in program.instructions():
            if each.op == "shr" and each.args[1].constant == 2:
                words[each.results[0]] = each.args[0]
            elif each.op == "add" and each.args[0] in words and each.args[1].constant is not None:
                words[each.results[0]] = words[each.args[0]]  # a later word of a vector
            elif each.op == "urem" and each.args[1].constant == 4:
                self._halves.add(each.args[0])  # it chooses the half of a word for 16 bits
            elif each.op == "address" and each.detail == (4,) and each.args[0] in words:
                self._in_bytes[each.results[0]] = words[each.args[0]]
        return self.rewrite(program) if self._in_bytes else program

    def visit(self, instruction: Instruction) -> None:
        if instruction.op in VERBS and (offset := self._in_bytes.get(instruction.args[1])):
            unit = 2 if offset in self._halves else 4
            check = through_handle(Memory, partial(self._words, instruction.op, unit))
            probe = Instruction("probe", (), (), None, instruction.ordinal)
            self.builder.emit(
                "probe",
                [],
                instruction.args[0],
                offset,
                detail=lambda frame, *args: check(frame, probe, *args),
            )
        super().visit(instruction)

    def access(self, access: Access) -> None:
        if access.memory.kind in ("byte_address_buffer", "heap"):
            unit = access.size if access.kind == "atomic" else alignment(access.size)
            self._check(*access[:5], unit)

    def _words(
        self, kind: Kind, unit: int, frame: Frame, at: Instruction, memory: Memory, offset: Data
    ) -> list[Data]:
        if memory.kind == "byte_address_buffer":
            self._check(kind, at, frame, memory, offset, unit)
        return []

    def _check(
        self, kind: Kind, at: Instruction, frame: Frame, memory: Memory, offset: Data, unit: int
    ) -> None:
        if np.bitwise_or.reduce(offset, axis=None) % unit:
            offset = frame.spread(offset)
            lane = int(np.argmax(offset % unit != 0))
            message = (
                f"{VERBS[kind]} byte {offset[lane]} of {memory.label}, "
                f"which is not a multiple of {unit}"
            )
            where = (memory.name, frame.describe(lane), at.ordinal)
            self._findings.add(Finding(CODE, "error", message, *where))
