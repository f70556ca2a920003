"""`divergent-barrier` and `non-uniform-index`: lanes that must agree and do not."""

import numpy as np

from shaderbuild_gpusim.events import Observer
from shaderbuild_gpusim.findings import Finding, Findings
from shaderbuild_gpusim.ir import Data, Instruction
from shaderbuild_gpusim.lanes import Frame
from shaderbuild_gpusim.ops.waves import waves
from shaderbuild_gpusim.storage import Table


class Uniformity(Observer):
    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def barrier(self, instruction: Instruction, frame: Frame) -> None:
        if frame.whole or not instruction.detail.waits:
            return
        batch = frame.batch
        arrived = np.bincount(frame.pick(batch.group))
        for group in np.flatnonzero(arrived % batch.group_size)[:1]:
            members = batch.lanes[batch.group == group]
            absent = batch.first_thread + int(np.setdiff1d(members, frame.lanes)[0])
            message = (
                f"only {arrived[group]} of a group's {batch.group_size} threads reach this "
                f"barrier together, and {batch.describe(absent)} is not among them"
            )
            thread = frame.describe(int(np.searchsorted(frame.lanes, members[0])))
            self._findings.add(
                Finding("divergent-barrier", "error", message, "", thread, instruction.ordinal)
            )

    def descriptor(self, instruction: Instruction, frame: Frame, table: Table, index: Data) -> None:
        if not index.ndim or instruction.detail.non_uniform:
            return
        runs = waves(frame)
        first = runs.repeat(index[runs.starts])
        for lane in np.flatnonzero(index != first)[:1]:
            message = (
                f"one wave indexes `{table.name}` with both {first[lane]} and {index[lane]}, "
                "without NonUniformResourceIndex"
            )
            where = (table.name, frame.describe(int(lane)), instruction.ordinal)
            self._findings.add(Finding("non-uniform-index", "error", message, *where))
