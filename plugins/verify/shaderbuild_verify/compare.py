"""A sliced binary must have the original's reflection, and its opcodes in each function."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from shaderbuild.api import Diagnostic, Request, Result
from shaderbuild_backend_dxil import container
from shaderbuild_backend_dxil.module import Module
from shaderbuild_backend_spirv import module as spirv
from shaderbuild_frontend_hlsl import dxc, includes
from shaderbuild_reflect.read import reflect

_DXIL_OPCODE = re.compile(r"\n  (?:\S+ = )?(?:call [^@\n]*@(dx\.op\.\S+ \d+|llvm[\w.]+)|(\w+))")
_ANONYMOUS = re.compile(r"\banon[._\d]*")


def run(request: Request) -> Result:
    ours, theirs = request.inputs["slice_binary"], request.inputs["reference"]
    found = differences(ours, theirs, includes.compiler(request))
    if not found:
        return Result()
    message = "\n".join(["the sliced binary differs from the plain compiler's", *found[:5]])
    fix = "set `slice = false` for this shader, and report it to us"
    return Result(diagnostics=[Diagnostic("verify", "error", message, help=fix)])


def differences(ours: bytes, theirs: bytes, compiler: dxc.Dxc) -> list[str]:
    if ours == theirs:
        return []
    sliced, plain = _facts(ours, compiler), _facts(theirs, compiler)
    if ours.startswith(spirv.MAGIC):
        # DXC leaves behind the capabilities of resources that it has itself removed.
        for key in ("capabilities", "extensions"):
            sliced[key], plain[key] = sorted(set(sliced[key]) - set(plain[key])), []
    return list(_walk(sliced, plain, ""))


def _facts(binary: bytes, compiler: dxc.Dxc) -> dict[str, Any]:
    text = msgspec.json.encode(reflect(binary, compiler=compiler)).decode()
    facts: dict[str, Any] = msgspec.json.decode(_ANONYMOUS.sub("anon", text))
    if binary.startswith(container.MAGIC):
        functions = Module(compiler.disassemble(binary)).functions
        facts["opcodes"] = {
            name: Counter(a or b for a, b in _DXIL_OPCODE.findall(function.body))
            for name, function in functions.items()
        }
        facts["RTS0"] = container.parts(binary).get("RTS0")
        return facts
    counts: list[Counter[str]] = []
    for item in spirv.parse(binary).instructions:
        if item.op == "OpFunction":
            counts.append(Counter())
        if counts:
            counts[-1][f"{item.op} {item.operands[1]}" if item.op == "OpExtInst" else item.op] += 1
    return facts | {"opcodes": counts}


def _walk(ours: Any, theirs: Any, where: str) -> Iterator[str]:
    if isinstance(ours, list) and isinstance(theirs, list):
        ours, theirs = dict(enumerate(ours)), dict(enumerate(theirs))
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in {**ours, **theirs}:
            yield from _walk(ours.get(key), theirs.get(key), f"{where}/{key}")
    elif ours != theirs:
        yield f"{where[1:]} is {str(ours)[:80]} when sliced and {str(theirs)[:80]} when not"
