"""Runs batches of one graphics stage under the checkers, and collects what they put out."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from shaderbuild_gpusim.builder import Pointer
from shaderbuild_gpusim.events import Observer, instrumented
from shaderbuild_gpusim.executor import Executable
from shaderbuild_gpusim.findings import Finding, Findings
from shaderbuild_gpusim.graphics import ports
from shaderbuild_gpusim.graphics.checkers import StageUndefined
from shaderbuild_gpusim.graphics.ports import Output, Ports
from shaderbuild_gpusim.ir import U16, Data, Program, Slot
from shaderbuild_gpusim.lanes import Batch, Frame
from shaderbuild_gpusim.machine import Machine
from shaderbuild_gpusim.storage import Table

_WHOLE_WAVES = 128  # lanes


class Values(NamedTuple):
    """Both are (lanes or groups, elements, cells). Shadows are None without the checkers."""

    data: Data
    shadows: Data


class Runner(Machine):
    def __init__(
        self,
        program: Program,
        tables: Mapping[Slot, Table],
        observers: Sequence[Observer],
        findings: Findings,
        wave_size: int,
        max_steps: int,
    ) -> None:
        assert program.ports
        self.ports: Ports = program.ports
        self.program, self.findings, self.wave_size = program, findings, wave_size
        self._max_steps = max_steps
        self._undefined = next((o for o in observers if isinstance(o, StageUndefined)), None)
        program = instrumented(program, observers)
        self.executable = Executable(program)
        super().__init__(program, tables, observers)

    def reads(self) -> set[Hashable]:
        """The places of the inputs that it uses."""
        details = (each.detail for each in self.program.instructions())
        return {each.cell.place for each in details if isinstance(each, ports.Read)}

    def lanes_per_batch(self) -> int:
        return max(1, self.executable.groups_per_batch(_WHOLE_WAVES)) * _WHOLE_WAVES

    def run(self, batch: Batch, prepare: Callable[[], None] = lambda: None) -> None:
        """`prepare` may fill the fresh variables."""
        self.batch, self._prepare = batch, prepare
        self.executable.run(self, batch, self._max_steps)

    def begin(self, batch: Batch) -> None:
        super().begin(batch)
        self._prepare()

    def variable(self, pointer: Pointer) -> Values:
        """The bytes, with a row for each copy."""
        data, *shadows = self.variable_bytes(int(pointer.handle.constant))
        return Values(data, shadows[0] if self._undefined else None)  # a tracer has its own

    def values(self, output: Output) -> Values:
        def cells(rows: Data, type: np.dtype[Any]) -> Data:
            count = rows.shape[1] // output.stride
            items = rows[:, : count * output.stride].view(type).reshape(len(rows), count, -1)
            columns = [offset // type.itemsize for offset in output.offsets]
            return items if columns == list(range(items.shape[2])) else items[:, :, columns]

        data, shadows = self.variable(output.pointer)
        return Values(cells(data, output.type), None if shadows is None else cells(shadows, U16))

    def require(
        self,
        output: Output,
        shadows: Data,
        lanes: Data,
        whose: Callable[[int], str],
        columns: Iterable[int],
    ) -> None:
        """These columns of `shadows`, which has a row for each of `lanes`, must be defined."""
        if shadows is None or not self._undefined or (shadows == 1).all():
            return
        for column in columns:
            marks, cell = shadows[:, column], output.cells[column]
            for row in np.flatnonzero(marks == 0)[:1]:
                message = f"`{cell.semantic}` of {whose(row)} is never written"
                self.report("uninitialized-read", message, lanes[row], output.pointer)
            self.follow(f"is written to `{cell.semantic}`", output.pointer, marks, lanes)

    def follow(self, use: str, pointer: Pointer, shadows: Data, lanes: Data) -> None:
        """Report where the undefined values among these came from."""
        if self._undefined and len(bad := np.flatnonzero(shadows > 1)):
            frame = Frame(self, self.batch, lanes[bad])
            self._undefined.reached(use, self._last_store(pointer), frame, shadows[bad])

    def report(
        self, code: str, message: str, lane: int, pointer: Pointer, severity: Any = "error"
    ) -> None:
        thread = self.batch.describe(self.batch.first_thread + int(lane))
        self.findings.add(Finding(code, severity, message, "", thread, self._last_store(pointer)))

    def overread(self, read: ports.Read, name: str, message: str, thread: str) -> None:
        """An input is read at a row, a vertex or a sample that is not there."""
        self.findings.add(Finding("out-of-bounds", "error", message, name, thread, read.ordinal))

    def _last_store(self, pointer: Pointer) -> int:
        stores = (each for each in self.program.instructions() if each.op == "store")
        return max((each.ordinal for each in stores if each.args[0] is pointer.handle), default=0)
