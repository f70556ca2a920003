"""Writes the IR of the intrinsics that library shaders have, for both formats."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from shaderbuild_gpusim.builder import START, Builder, Pointer
from shaderbuild_gpusim.ir import BOOL, U16, Block, Data, Edge, Unsupported, Value, Variable
from shaderbuild_gpusim.lanes import Frame
from shaderbuild_gpusim.rays.launch import Launch
from shaderbuild_gpusim.rays.pipeline import variable_bytes
from shaderbuild_gpusim.rays.search import ATTRIBUTE_BYTES


def parameter(builder: Builder, name: str, size: int) -> Variable:
    """For an incoming payload or attributes, which count as initialised."""
    builder.variable(name, "private", size, bytes(size))
    return builder.variables[-1]


def call_shader(builder: Builder, method: str, payload: Pointer, size: int, *args: Value) -> None:
    """TraceRay or CallShader, as `Pipeline`'s method of this name."""
    read = _reader(payload, size)

    def run(frame: Frame, *data: Data) -> Any:
        outer = _launch(frame)
        inner = outer.nested(payload=outer.widened(frame.lanes, read(frame)), ordinal=call.ordinal)
        getattr(outer.pipeline, method)(frame, inner, *data)
        return np.ascontiguousarray(inner.payload[frame.lanes].view(U16).T)

    halves = builder.emit("ray", [U16] * (size // 2), *args, detail=run)
    call = builder.block.instructions[-1]
    # The payload comes back through stores, so that the checkers see it written.
    for number, half in enumerate(halves):
        builder.store(payload.plus(2 * number), half)


def report_hit(builder: Builder, attributes: Pointer | None, size: int, *args: Value) -> Value:
    if size > ATTRIBUTE_BYTES:
        raise Unsupported(f"hit attributes of more than {ATTRIBUTE_BYTES} bytes")
    read = _reader(attributes, size)

    def run(frame: Frame, *data: Data) -> list[Data]:
        return _launch(frame).pipeline.report(frame, _launch(frame), read(frame), *data)

    accepted, goes_on = builder.emit("ray", [BOOL, BOOL], *args, detail=run)
    rest = Block()
    builder.branch(goes_on, Edge(rest, 1), Edge(Block()))
    builder.block = rest
    return accepted


def end_any_hit(builder: Builder, ignore: bool) -> None:
    """IgnoreHit or AcceptHitAndEndSearch. Either is the last of its block."""

    def run(frame: Frame) -> None:
        if ignore:
            _launch(frame).ignored[frame.lanes] = True
        else:
            _launch(frame).search.running[frame.lanes] = False

    builder.emit("ray", [], detail=run)


def _launch(frame: Frame) -> Launch:
    return cast(Launch, frame.batch)


def _reader(pointer: Pointer | None, size: int) -> Callable[[Frame], Data]:
    """It goes past the checkers, as a payload is often passed uninitialised."""
    if pointer is None:
        return lambda frame: np.zeros((len(frame.lanes), 0), np.uint8)
    handle, start = pointer.handle.constant, pointer.displacement
    if handle is None or pointer.offset is not START or pointer.space != "private":
        raise Unsupported("a payload or attributes that are not one local variable")
    return lambda frame: variable_bytes(frame.machine, handle)[frame.lanes, start : start + size]
