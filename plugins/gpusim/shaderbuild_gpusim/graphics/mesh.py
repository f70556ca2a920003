"""The amplification and mesh stages."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from shaderbuild_gpusim import compute
from shaderbuild_gpusim.builder import Pointer
from shaderbuild_gpusim.compute import MAX_GROUPS, MAX_THREADS
from shaderbuild_gpusim.graphics import geometry, ports
from shaderbuild_gpusim.graphics.geometry import Geometry, Wanted
from shaderbuild_gpusim.graphics.ports import Output
from shaderbuild_gpusim.graphics.runner import Runner, Values
from shaderbuild_gpusim.ir import U8, U16, U32, Data
from shaderbuild_gpusim.machine import BindingError
from shaderbuild_reflect.model import Mesh

MAX_LAUNCHED = 1 << 22  # groups, by one DispatchMesh
MAX_BYTES = 1 << 30  # of all the payloads, and of all the outputs


class Tasks(NamedTuple):
    """A row for each DispatchMesh: its grid, its payload, and the payload's shadow or None."""

    grids: Data
    payloads: Data = None
    shadows: Data = None


def amplify(runner: Runner, groups: compute.Triple) -> Tasks:
    grids, payloads, shadows = [], [], []
    if pointer := runner.ports.payload:
        _limit(runner, math.prod(groups), [pointer], "payloads")
    for batch in compute.batches(runner.executable, groups, runner.wave_size):
        runner.run(batch)
        grid = _counts(runner, "DispatchMesh")
        past = (grid > MAX_GROUPS).any(axis=1) | (grid.prod(axis=1, dtype=float) > MAX_LAUNCHED)
        limit = f"{MAX_GROUPS:,} along an axis and {MAX_LAUNCHED:,} in all"
        _refuse(runner, grid, past, "DispatchMesh launches {} x {} x {} groups", limit)
        grids.append(grid)
        if pointer:
            data, marks = runner.variable(pointer)
            own = np.s_[:: len(data) // batch.groups, pointer.displacement :]
            payloads.append(data[own])
            shadows += [] if marks is None else [marks[own]]
    return Tasks(*(np.concatenate(each) if each else None for each in (grids, payloads, shadows)))


class _Meshlets(compute.Groups):
    """Groups that several amplification groups may have launched."""

    def __init__(self, runner: Runner, tasks: Tasks, ends: Data, first: int, count: int) -> None:
        super().__init__(runner.program, (1, 1, 1), first, count, runner.wave_size)
        self._tasks, self._ends = tasks, ends
        self.task, self.ids = self._place(np.arange(first, first + count))

    def input(self, name: str, component: int) -> Data:
        if name not in ("group_id", "thread_id", "group_count"):
            return super().input(name, component)
        own = self._tasks.grids[self.task, component] if "count" in name else self.ids[component]
        found = np.repeat(own.astype(U32), self.group_size)
        if name == "thread_id":
            size = self._program.group_size[component]
            return found * size + super().input("group_thread_id", component)
        return found

    def coordinates(self) -> dict[str, Data]:
        return super().coordinates() | {"launcher": self.task[self.group]}

    def describe(self, thread: int) -> str:
        group, lane = divmod(thread, self.group_size)
        task, ids = self._place(group)
        launcher = f" of amplification group {task}" * (len(self._ends) > 1)
        rest = super().describe(lane).partition(", thread")[2]
        return f"mesh group {tuple(map(int, ids))}{launcher}, thread{rest}"

    def _place(self, number: Data) -> tuple[Data, list[Data]]:
        task = np.searchsorted(self._ends, number, side="right")
        x, y, z = self._tasks.grids[task].T
        own = number - self._ends[task] + x * y * z
        return task, [own % x, own // x % y, own // (x * y)]


def run(runner: Runner, limits: Mesh, tasks: Tasks, wanted: Wanted) -> Geometry:
    outputs = runner.ports.outputs
    listing = next((each for each in outputs if each.cells[0].semantic == ports.INDICES), None)
    parts: list[list[Data]] = [[] for _ in outputs]
    indices, emitted = [np.zeros((0, len(listing.cells) if listing else 3), int)], 0
    groups = [np.zeros((0, 6), int)]
    for batch in _batches(runner, tasks):
        runner.run(batch, partial(_give_payloads, runner, tasks, batch.task))
        counts = _counts(runner, "SetMeshOutputCounts")[:, :2]
        most = (limits.max_vertices, limits.max_primitives)
        asked = "SetMeshOutputCounts asks for {} vertices and {} primitives"
        refused = (counts > most).any(axis=1)
        _refuse(runner, counts, refused, asked, "{} and {}, as declared".format(*most))
        groups.append(np.column_stack([batch.task, *batch.ids, counts]))
        meshlets = _Outputs(runner, counts, refused)
        corners, needed = meshlets.connect(listing, limits.max_vertices)
        indices.append(np.where(corners < 0, -1, corners + emitted))
        emitted += int(counts[:, 0].sum())
        for output, collected in zip(outputs, parts, strict=True):
            collected.append(meshlets.collect(output, needed, geometry.used(output, wanted)))
    vertices, primitives = geometry.by_rate(outputs, parts)
    corners = np.concatenate(indices)
    numbers = primitives.get(ports.PRIMITIVE, np.zeros((len(corners), 1), U32))[:, 0]
    return Geometry(vertices, primitives, corners, numbers, outputs, np.concatenate(groups))


def _batches(runner: Runner, tasks: Tasks) -> Iterator[_Meshlets]:
    ends, size = np.cumsum(tasks.grids.prod(axis=1)), math.prod(runner.program.group_size)
    total, step = int(ends[-1]), runner.executable.groups_per_batch(size)
    if total * size > MAX_THREADS:
        raise BindingError(f"a draw has at most {MAX_THREADS:,} mesh threads, not {total * size:,}")
    _limit(runner, total, [each.pointer for each in runner.ports.outputs], "outputs")
    for first in range(0, total, step):
        yield _Meshlets(runner, tasks, ends, first, min(step, total - first))


def _limit(runner: Runner, groups: int, pointers: Iterable[Pointer], what: str) -> None:
    """By their declared sizes, so that it refuses before any memory is spent."""
    handles = {each.handle.constant for each in pointers}
    size = sum(each.size for each in runner.program.variables if each.handle.constant in handles)
    if groups * size > MAX_BYTES:
        raise BindingError(f"the draw's {what} take more than {MAX_BYTES >> 20:,} MiB")


def _give_payloads(runner: Runner, tasks: Tasks, task: Data) -> None:
    if not runner.ports.payload or tasks.payloads is None:
        return
    data, shadows = runner.variable(runner.ports.payload)
    size = min(data.shape[1], tasks.payloads.shape[1])
    data[:, :size] = tasks.payloads[task, :size]
    if shadows is not None:
        # What was undefined for any reason there is unwritten here.
        defined = tasks.shadows[task, :size].view(U16) == 1
        shadows[:, :size] = defined.astype(U16).view(U8)


def _counts(runner: Runner, call: str) -> Data:
    """Three for each group, from the first of its lanes that made the call."""
    batch, pointer = runner.batch, runner.ports.counts
    if not pointer:
        return np.zeros((batch.groups, 3), np.int64)
    data, shadows = runner.variable(pointer)
    if shadows is not None:
        runner.follow(f"is given to {call}", pointer, shadows.view(U16).max(axis=1), batch.lanes)
    given = data.view(U32).reshape(batch.groups, batch.group_size, 4)
    called = given[:, :, 3] == 1
    first = given[np.arange(batch.groups), called.argmax(axis=1)]
    for lane in np.flatnonzero(called & (given != first[:, None]).any(axis=2))[:1]:
        message = f"the threads of a group give {call} different counts"
        runner.report("divergent-barrier", message, lane, pointer)
    return first[:, :3].astype(np.int64)


def _refuse(runner: Runner, counts: Data, past: Data, asked: str, limit: str) -> None:
    """A group that asks for too much gets nothing."""
    for group in np.flatnonzero(past)[:1]:
        assert runner.ports.counts
        message = f"{asked.format(*counts[group])}, and the limits are {limit}"
        runner.report(
            "out-of-bounds", message, group * runner.batch.group_size, runner.ports.counts
        )
    counts[past] = 0


class _Outputs:
    """The vertices and primitives of one batch, as far as each group's counts."""

    def __init__(self, runner: Runner, counts: Data, refused: Data) -> None:
        self._runner, self._counts, self._refused = runner, counts, refused

    def connect(self, listing: Output | None, most: int) -> tuple[Data, Data]:
        """Corners among the batch's vertices, or -1; and the vertices that each group uses."""
        runner, vertices = self._runner, self._counts[:, 0]
        needed = np.zeros((len(vertices), max(most, 1)), bool)
        if not listing:
            return np.full((self._counts[:, 1].sum(), 3), -1), needed
        data, shadows = runner.values(listing)
        group, primitive = self._declared(listing, data).nonzero()
        corners = data[group, primitive].astype(np.int64)
        drawn = np.ones(len(group), bool)
        for output in runner.ports.outputs:
            if output.cells[0].semantic == ports.CULLED:
                drawn &= runner.values(output).data[group, primitive, 0] == 0
        if shadows is not None:
            drawn &= (shadows[group, primitive] == 1).all(axis=1)
        past = corners.max(axis=1, initial=0) >= vertices[group]
        for at in np.flatnonzero(past & drawn)[:1]:
            message = (
                f"primitive {primitive[at]} uses vertex {corners[at].max()}, but "
                f"SetMeshOutputCounts declared {vertices[group[at]]} vertices"
            )
            runner.report("out-of-bounds", message, self._lane(group[at]), listing.pointer)
        drawn &= ~past
        needed[group[drawn, None], corners[drawn]] = True
        starts = (np.cumsum(vertices) - vertices)[group, None]
        return np.where(drawn[:, None], corners + starts, -1), needed

    def collect(self, output: Output, needed: Data, columns: list[int]) -> Data:
        values = self._runner.values(output)
        declared = self._declared(output, values.data)
        if values.shadows is not None:
            self._check(output, values, declared, needed, columns)
        return values.data[declared]

    def _check(
        self, output: Output, values: Values, declared: Data, needed: Data, columns: list[int]
    ) -> None:
        runner, rate, name = self._runner, output.varying.rate, output.cells[0].semantic
        written = values.shadows.any(axis=2)
        for group, element in np.argwhere(written & ~declared & ~self._refused[:, None])[:1]:
            message = (
                f"writes `{name}` of {rate} {element}, but SetMeshOutputCounts declared only "
                f"{self._counts[group, int(rate != 'vertex')]}"
            )
            runner.report("out-of-bounds", message, self._lane(group), output.pointer)
        groups, elements = (needed if rate == "vertex" else declared).nonzero()
        shadows, lanes = values.shadows[groups, elements], self._lane(groups)
        runner.require(output, shadows, lanes, lambda row: f"{rate} {elements[row]}", columns)
        for group, element in np.argwhere(declared & ~written)[: int(name == ports.POSITION)]:
            message = f"`{name}` of vertex {element} is never written, though no primitive uses it"
            runner.report(
                "uninitialized-read", message, self._lane(group), output.pointer, "warning"
            )

    def _declared(self, output: Output, data: Data) -> Data:
        count = self._counts[:, int(output.varying.rate != "vertex")]
        return np.arange(data.shape[1]) < count[:, None]

    def _lane(self, group: Data) -> Data:
        return group * self._runner.batch.group_size
