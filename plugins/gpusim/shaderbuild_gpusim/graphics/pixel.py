"""The pixel stage: quads with their helper lanes, and the inputs that are interpolated for them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from shaderbuild_gpusim.graphics import ports
from shaderbuild_gpusim.graphics.geometry import Geometry
from shaderbuild_gpusim.graphics.ports import Read
from shaderbuild_gpusim.graphics.raster import Quads, sample_offsets, set_up
from shaderbuild_gpusim.graphics.runner import Runner
from shaderbuild_gpusim.graphics.state import Draw
from shaderbuild_gpusim.graphics.targets import Targets
from shaderbuild_gpusim.graphics.vertex import Ungrouped
from shaderbuild_gpusim.ir import F64, U8, Data
from shaderbuild_gpusim.lanes import Frame


class PixelStage:
    """Vulkan's position has 1/w. Shading by sample moves it, and narrows the coverage to one."""

    def __init__(self, runner: Runner, geometry: Geometry, draw: Draw, is_vulkan: bool) -> None:
        self.runner, self.geometry, self.draw, self.is_vulkan = runner, geometry, draw, is_vulkan
        self.offsets = sample_offsets(draw.samples)
        self.shapes = set_up(geometry, draw)
        self.shaded: list[tuple[int, Quads]] = []  # the batches so far, for naming a thread
        declared = (each.varying for each in runner.ports.inputs)
        self.per_sample = draw.samples > 1 and any(
            each.sampling == "sample" or each.semantic == ports.SAMPLE for each in declared
        )

    def run(self, targets: Targets) -> None:
        for batch in self._batches():
            if self.runner.ports.early_depth:
                batch.coverage = targets.test(batch.pixel, batch.coverage, batch.depth_of)
                batch.helper |= batch.coverage == 0
            self.runner.run(batch)
            self._merge(batch, targets)

    def _batches(self) -> Iterator["_Pixels"]:
        first, step = 0, self.runner.lanes_per_batch() // 4
        for quads in self.shapes.quads():
            sample = np.zeros(len(quads.x), U8)
            if self.per_sample:
                bits = U8.type(1) << np.arange(self.draw.samples, dtype=U8)
                rows, sample = (
                    np.bitwise_or.reduce(quads.coverage, axis=1)[:, None] & bits
                ).nonzero()
                quads = quads.take(rows)
            for start in range(0, len(sample), step):
                rows = slice(start, start + step)
                yield (batch := _Pixels(self, first, quads.take(rows), sample[rows]))
                first += batch.groups

    def _merge(self, batch: "_Pixels", targets: Targets) -> None:
        runner, found = self.runner, dict[str, Data]()
        live = np.flatnonzero(~batch.helper)
        for output in runner.ports.outputs:
            data, shadows = runner.values(output)
            columns = [n for n, cell in enumerate(output.cells) if targets.keeps(cell)]
            if shadows is not None and not (shadows == 1).all():
                runner.require(output, shadows[live, 0], live, lambda _: "a pixel", columns)
            for row in range(0, len(output.cells), width := output.varying.components):
                found[output.cells[row].semantic] = data[:, 0, row : row + width]
        coverage = batch.coverage * ~batch.helper
        if ports.COVERAGE in found:
            coverage &= found[ports.COVERAGE][:, 0].astype(U8)
        if not runner.ports.early_depth:
            own = found.get(ports.DEPTH)
            depth_of = batch.depth_of if own is None else lambda _: own[:, 0]
            coverage = targets.test(batch.pixel, coverage, depth_of)
        targets.write(batch.pixel, coverage, found)


class _Pixels(Ungrouped):
    stage = "pixel"

    def __init__(self, stage: PixelStage, first: int, quads: Quads, sample: Data) -> None:
        super().__init__(first, len(sample), 4, stage.runner.wave_size)
        self._stage, self._shapes = stage, stage.shapes
        stage.shaded.append((first, quads))
        self._sample, self._shape = np.repeat(sample, 4), np.repeat(quads.shape, 4)
        self._x = np.repeat(quads.x, 4) + (self.lanes & 1)
        self._y = np.repeat(quads.y, 4) + (self.lanes >> 1 & 1)
        self.pixel = self._y * stage.draw.size[0] + self._x
        self._whole = covered = quads.coverage.ravel()
        if stage.per_sample:
            covered = covered & U8.type(1) << self._sample.astype(U8)
        self.coverage = self._rasterised = covered
        self.helper = self.coverage == 0
        self._known: dict[tuple[str, bool], list[Data]] = {}

    def describe(self, thread: int) -> str:
        first, quads = next(each for each in self._stage.shaded[::-1] if each[0] <= thread // 4)
        quad, place = thread // 4 - first, thread % 4
        pixel = (int(quads.x[quad]) + place % 2, int(quads.y[quad]) + place // 2)
        lane = (thread - 4 * first) % self.wave_size
        primitive = self._shapes.primitive[quads.shape[quad]]
        return f"primitive {primitive}, pixel {pixel}, lane {lane}"

    def coordinates(self) -> dict[str, Data]:
        place = {"x": self._x, "y": self._y, "sample": self._sample}
        primitive = self._shapes.primitive[self._shape]
        return place | {"primitive": primitive, "covered": self._rasterised != 0}

    def depth_of(self, sample: int) -> Data:
        return self._plane(self._shapes.depth, *self._at(*self._stage.offsets[sample]))

    def read(self, read: Read, frame: Frame, *args: Data) -> Data:
        name, component, _ = read.cell
        stage, shapes = self._stage, self._shapes
        if name == ports.POSITION:
            return frame.pick(self._position(component, read.where)).astype(read.type)
        if (found := self._system_value(name)) is not None:
            return frame.pick(found).astype(read.type)
        name, component, _ = stage.geometry.link(read.cell)
        if name in stage.geometry.primitives:
            flat = stage.geometry.primitives[name][shapes.primitive, component]
            return frame.pick(self._spread(flat)).astype(read.type)
        corners = stage.geometry.vertices[name][shapes.vertices, component]
        if read.interpolation == "flat" or read.type.kind != "f":
            return frame.pick(self._spread(corners[:, 0])).astype(read.type)
        linear = read.interpolation == "noperspective"
        if args:
            second, third = self._weights(self._offset(read, frame, args), linear)
        else:
            if (read.where, linear) not in self._known:
                self._known[read.where, linear] = self._weights(self._usual(read.where), linear)
            second, third = self._known[read.where, linear]
        a, b, c = corners.astype(F64).T
        value = self._spread(a) + second * self._spread(b - a) + third * self._spread(c - a)
        return frame.pick(value).astype(read.type)

    def _system_value(self, name: str) -> Data:
        if name == ports.PRIMITIVE:
            return self._spread(self._stage.geometry.numbers[self._shapes.primitive])
        if name == ports.FRONT:
            return self._spread(self._shapes.front)
        covered = self._rasterised if self._stage.is_vulkan else self._whole
        return {ports.COVERAGE: covered, ports.SAMPLE: self._sample}.get(name)

    def _position(self, component: int, where: str) -> Data:
        moves = self._stage.is_vulkan and self._stage.per_sample
        place = self._at(*self._usual("sample" if moves else where))
        if component < 3:
            return place[component] if component < 2 else self._plane(self._shapes.depth, *place)
        inverse = self._plane(self._shapes.weights.sum(axis=0), *place)
        return inverse if self._stage.is_vulkan else 1 / inverse

    def _usual(self, where: str) -> Any:
        offsets = self._stage.offsets
        if where == "center":
            return 0, 0
        if where == "sample" or self._stage.per_sample:
            return offsets[self._sample].T
        # The centroid is the centre of a pixel that is all covered, or else its first sample.
        covered = self._rasterised
        partly = (covered != 0) & (covered != (1 << len(offsets)) - 1)
        first = np.bitwise_count(~covered & (covered - U8.type(1)))
        return offsets.take(first, axis=0, mode="clip").T * partly

    def _offset(self, read: Read, frame: Frame, args: tuple[Data, ...]) -> Data:
        given, offsets = np.zeros((len(args), self.size), args[0].dtype), self._stage.offsets
        for row, arg in zip(given, args, strict=True):
            row[frame.lanes] = arg
        if read.where == "offset":
            return given
        for lane in np.flatnonzero((given[0] >= len(offsets)) & ~self.helper)[:1]:
            name, thread = read.cell.semantic, self.describe(self.first_thread + int(lane))
            message = (
                f"evaluates `{name}` at sample {given[0, lane]}, and the draw has {len(offsets)}"
            )
            self._stage.runner.overread(read, name, message, thread)
        return offsets.take(given[0], axis=0, mode="clip").T

    def _weights(self, offset: Data, linear: bool) -> list[Data]:
        """Of the primitive's second and third vertices."""
        place, shapes = self._at(*offset), self._shapes
        second, third = (self._plane(plane, *place) for plane in shapes.weights[1:])
        if linear:
            return [
                second * self._spread(shapes.w[:, 1]),
                third * self._spread(shapes.w[:, 2]),
            ]
        total = self._plane(shapes.weights.sum(axis=0), *place)
        return [second / total, third / total]

    def _at(self, dx: Data, dy: Data) -> tuple[Data, Data]:
        return self._x + F64.type(0.5) + dx, self._y + F64.type(0.5) + dy

    def _plane(self, plane: Data, x: Data, y: Data) -> Data:
        a, b, c = map(self._spread, plane)
        return a * x + b * y + c

    def _spread(self, by_shape: Data) -> Data:
        return by_shape[self._shape[0]] if self._alone else by_shape.take(self._shape)

    @cached_property
    def _alone(self) -> bool:
        return bool(self._shape[0] == self._shape[-1])
