"""Rewrites a pixel shader so that its helper lanes write nothing and stay out of wave operations.

A helper gets the result of its wave's other lanes. Where only helpers are active they stand in
for those, so that a waterfall loop ends for them too. Reads of a named lane include them.
"""

from dataclasses import replace

import numpy as np

from shaderbuild_gpusim import flow
from shaderbuild_gpusim.graphics.ports import is_helper
from shaderbuild_gpusim.ir import BOOL, U32, Instruction, Program, Type, Value, constant
from shaderbuild_gpusim.rewrite import Rewriter

_ACROSS = ("wave_reduce", "wave_prefix", "wave_ballot", "wave_match", "wave_first", "wave_is_first")


def with_helpers(program: Program, in_waves: bool) -> Program:
    return _Helpers(in_waves).rewrite(program)


class _Helpers(Rewriter):
    def __init__(self, in_waves: bool) -> None:
        self._in_waves = in_waves

    def visit(self, instruction: Instruction) -> None:
        op, builder = instruction.op, self.builder
        if op in flow.WRITES and (op == "texel_store" or instruction.detail.space == "resource"):
            handle, *rest = instruction.args
            handle = builder.op("select", is_helper(builder), 0, handle)
            instruction = replace(instruction, args=(handle, *rest))
        elif op in _ACROSS and not self._in_waves:
            return self._across(instruction)
        super().visit(instruction)

    def _across(self, instruction: Instruction) -> None:
        b, op, args = self.builder, instruction.op, instruction.args
        live = b.op("not", is_helper(b))
        counts = b.op("or", live, b.op("not", b.wave("reduce", "or", live)))
        if op == "wave_match":
            alike, mask = b.emit(op, [U32] * 4, *args), b.emit("wave_ballot", [U32] * 4, counts)
            for result, *words in zip(instruction.results, alike, mask, strict=False):
                super().visit(Instruction("and", (result,), tuple(words), None, b.ordinal))
            return
        if op in ("wave_first", "wave_is_first"):
            lane = b.op("wave_lane")
            first = b.wave("reduce", "min", b.op("select", counts, lane, -1))
            op, args = ("wave_read", (args[0], first)) if args else ("eq", (lane, first))
        else:
            neutral = _neutral(instruction.detail or "or", args[0].type)
            args = (b.op("select", counts, args[0], neutral), *args[1:])
        super().visit(replace(instruction, op=op, args=args))


def _neutral(combine: str, type: Type) -> Value:
    if type == BOOL:
        return constant(type, combine in ("and", "min", "mul"))
    if type.kind == "f":
        return constant(type, {"add": 0, "mul": 1, "min": np.inf, "max": -np.inf}[combine])
    sign = 1 << 8 * type.itemsize - 1
    found = {"mul": 1, "and": -1, "min": -1, "smin": sign - 1, "smax": sign}
    return constant(type, found.get(combine, 0))
