"""Mends `InterpolateAt*` instructions that are given a value in place of an input's pointer."""

import struct

from shaderbuild.errors import UsageError
from shaderbuild_backend_spirv import origins
from shaderbuild_backend_spirv.editor import Editor
from shaderbuild_backend_spirv.grammar import NUMBERS, enum_value
from shaderbuild_backend_spirv.module import Instruction, parse, read_string
from shaderbuild_backend_spirv.origins import Choice, Input, Origin, Origins

_INTRINSICS = {
    enum_value("GLSL.std.450", f"InterpolateAt{theirs}"): f"EvaluateAttribute{ours}"
    for theirs, ours in (("Centroid", "Centroid"), ("Sample", "AtSample"), ("Offset", "Snapped"))
}
_OPENINGS = [struct.pack("<HH", NUMBERS["OpExtInst"], length) for length in (6, 7)]
_MOST_COPIES = 1000


class NotAnInterpolant(UsageError):
    """`place` is a file, a line and a column, if the module has debug info."""

    place: tuple[str, int, int] | None = None


def mend(binary: bytes) -> bytes:
    """Gives the same bytes if nothing needs mending."""
    if not _may_interpolate(binary):
        return binary
    editor = Editor(parse(binary))
    if not any(_is_broken(editor, item) for item in editor.index.body):
        return binary
    entries = [entry.operands[1] for entry in editor.index.by_op["OpEntryPoint"]]
    reached = _give_each_call_its_function(editor, entries)
    editor.functions = {name: body for name, body in editor.functions.items() if name in reached}
    defined = {item.id for body in (editor.head, *editor.functions.values()) for item in body}
    editor.head[:] = [
        item
        for item in editor.head
        if item.op not in ("OpName", "OpDecorate") or item.operands[0] in defined
    ]
    for entry in entries:
        _mend_entry(editor, Origins(editor, entry))
    needed = Instruction(
        "OpCapability", operands=(enum_value("Capability", "InterpolationFunction"),)
    )
    if needed not in editor.head:
        editor.head.insert(0, needed)
    return editor.finish()


def _may_interpolate(binary: bytes) -> bool:
    """Far quicker than parsing, which most modules are spared."""
    for number in _INTRINSICS:
        word, at = struct.pack("<I", number), 16
        while (at := binary.find(word, at + 1)) > 0:
            if binary[at - 16 : at - 12] in _OPENINGS:
                return True
    return False


def _is_broken(editor: Editor, item: Instruction) -> bool:
    return (
        item.op == "OpExtInst"
        and item.operands[1] in _INTRINSICS
        and read_string(editor.by_id[item.operands[0]].operands)[0] == "GLSL.std.450"
        and editor.by_id[editor.by_id[item.operands[2]].type].op != "OpTypePointer"
    )


def _give_each_call_its_function(editor: Editor, entries: list[int]) -> set[int]:
    reached, waiting = set(entries), list(entries)
    most = len(editor.functions) + _MOST_COPIES
    while waiting:
        for call in editor.functions[waiting.pop()]:
            if call.op == "OpFunctionCall":
                if call.operands[0] in reached:
                    call.operands = (editor.copy(call.operands[0]), *call.operands[1:])
                reached.add(call.operands[0])
                waiting.append(call.operands[0])
        if len(reached) > most:
            raise NotAnInterpolant(
                f"`EvaluateAttribute*` cannot be traced through more than {_MOST_COPIES:,} calls: "
                "compile with optimisation"
            )
    return reached


def _mend_entry(editor: Editor, traced: Origins) -> None:
    place = None
    for item in traced.code:
        if item.op == "OpLine":
            file, line, column = item.operands
            place = read_string(editor.by_id[file].operands)[0], line, column
        elif _is_broken(editor, item):
            try:
                origin = traced.of(item.operands[2])
                whole = _evaluate(editor, traced, item, origin, item.type)
            except NotAnInterpolant as error:
                error.place = place
                raise
            item.op, item.operands = "OpCopyObject", (whole,)


def _evaluate(editor: Editor, traced: Origins, call: Instruction, origin: Origin, type: int) -> int:
    parts = editor.parts(type)
    if parts and (isinstance(origin, list | Choice) or editor.by_id[type].op == "OpTypeMatrix"):
        pieces = [
            _evaluate(editor, traced, call, origins.part(origin, [n]), each)
            for n, each in enumerate(parts)
        ]
        return editor.insert(call, "OpCompositeConstruct", type, *pieces)
    if isinstance(origin, Choice):
        chosen, *others = (_evaluate(editor, traced, call, each, type) for each in origin.options)
        for number, other in enumerate(others, 1):
            case = editor.declare("OpConstant", editor.by_id[origin.by].type, number)
            same = editor.insert(call, "OpIEqual", editor.declare("OpTypeBool", 0), origin.by, case)
            chosen = editor.insert(call, "OpSelect", type, same, other, chosen)
        return chosen
    scalar = editor.by_id[parts[0] if parts else type]
    if not isinstance(origin, Input) or (scalar.op, scalar.operands) != ("OpTypeFloat", (32,)):
        raise NotAnInterpolant(
            f"the argument of `{_INTRINSICS[call.operands[1]]}` is not an interpolant: it must be "
            "one 32-bit float input of the pixel shader, unchanged, and not a system value"
        )
    pointer, uint = origin.variable, editor.declare("OpTypeInt", 0, 32, 0)
    if origin.path:
        indices = [
            editor.declare("OpConstant", uint, step) if isinstance(step, int) else step.id
            for step in origin.path
        ]
        kind = editor.pointer_to(type, "Input")
        pointer = editor.insert(call, "OpAccessChain", kind, pointer, *indices)
    return editor.insert(call, "OpExtInst", type, *call.operands[:2], pointer, *call.operands[3:])
