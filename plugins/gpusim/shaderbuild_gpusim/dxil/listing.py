"""Cuts function bodies into blocks of numbered instructions, and reads their debug locations."""

import re
from typing import NamedTuple

from shaderbuild_backend_dxil.module import Module
from shaderbuild_backend_dxil.types import NAME, split_list, unquote
from shaderbuild_gpusim.sites import Site

_LABEL = re.compile(rf"; <label>:(\d+)|({NAME}):")
_INSTRUCTION = re.compile(
    rf"  (?:%({NAME}) = )?(?:tail )?(\w+) ?"
    r'((?:"[^"]*"|[^";!,#]+|,(?! !| align ))*)(?:.*?!dbg !(\d+))?'
)
_SWITCH = re.compile(r"(?<=\[)\n(?:    .*\n)*  \]")
_PHI_SOURCE = re.compile(rf", %({NAME}) \]")
_FIELD = re.compile(r'(\w+): !?("[^"]*"|\w+)')


class Line(NamedTuple):
    result: str | None
    opcode: str
    text: str  # without metadata, alignment and comment
    debug: str | None
    ordinal: int
    notes: tuple[str, ...] = ()  # the calls to `llvm.dbg` that follow it
    leading: tuple[str, ...] = ()  # and those before it, if it starts a block


Body = dict[str, list[Line]]
"""Blocks by label, the entry first."""


def read(module: Module) -> dict[str, Body]:
    bodies, ordinal = {}, 0
    for name, function in module.functions.items():
        block: list[Line] = []
        body, leading = {"": block}, list[str]()
        text = _SWITCH.sub(lambda cases: cases[0].replace("\n", " "), function.body)
        for line in text.split("\n"):
            if "@llvm.dbg." in line:
                if block:
                    block[-1] = block[-1]._replace(notes=(*block[-1].notes, line))
                else:
                    leading.append(line)
            elif found := _INSTRUCTION.match(line):
                own = found[1], found[2], found[3].rstrip(), found[4]
                block.append(Line(*own, ordinal, (), tuple(leading)))
                leading.clear()
                ordinal += 1
            elif found := _LABEL.match(line):
                block = body[found[1] or found[2]] = []
        # An entry block without a name has a number that only phis show.
        entry = body.pop("")
        unlisted = set(_PHI_SOURCE.findall(text)) - set(body)
        bodies[name] = {min(unlisted, default=""): entry, **body} if entry else body
    return bodies


def parameters(module: Module, function: str) -> list[str]:
    """Each with its type and any name."""
    header = module.functions[function].header
    listed = header[header.index("(", header.index("@")) + 1 : header.rindex(")")]
    return split_list(listed) if listed else []


def sites(module: Module) -> list[Site]:
    def fields(node: str | None) -> dict[str, str]:
        return dict(_FIELD.findall(module.raw_metadata.get(node or "", "")))

    found = []
    for body in read(module).values():
        for line in (line for block in body.values() for line in block):
            location = fields(line.debug)
            file = fields(fields(location.get("scope")).get("file")).get("filename", "")
            callee = re.search(r"@dx\.op\.[\w.]+\(i32 \d+", line.text)
            numbers = (int(location.get(key, 0)) for key in ("line", "column"))
            found.append(Site(callee[0] if callee else line.opcode, unquote(file), *numbers))
    return found
