"""From a binary of either target to its reflection."""

import struct

from shaderbuild.errors import BinaryError
from shaderbuild_backend_dxil import container
from shaderbuild_backend_spirv.module import MAGIC
from shaderbuild_frontend_hlsl import dxc, locate
from shaderbuild_reflect.dxil import reflect_dxil
from shaderbuild_reflect.model import Reflection
from shaderbuild_reflect.spirv import reflect_spirv

MAX_MEMBERS = 100_000

# The readers follow ids and offsets without checking each. Damage surfaces as one of these.
_DAMAGE = (
    LookupError,
    ValueError,
    ArithmeticError,
    TypeError,
    AttributeError,
    RecursionError,
    struct.error,
)


def reflect(binary: bytes, compiler: dxc.Dxc | None = None) -> Reflection:
    """Reflect a SPIR-V module or a DXIL container. Raises BinaryError if it is damaged.

    DXIL is read through DXC, which damaged bitcode can crash: reflect files of unknown origin in a
    worker.
    """
    try:
        if binary.startswith(MAGIC):
            found = reflect_spirv(binary)
        elif binary.startswith(container.MAGIC):
            compiler = compiler or dxc.load(locate.find_dxc().path)
            found = reflect_dxil(container.parts(binary), compiler.disassemble)
        else:
            raise BinaryError("it is neither a SPIR-V module nor a DXIL container")
    except _DAMAGE as error:
        raise BinaryError("it is damaged: its contents do not fit together") from error
    _limit_members(found)
    return found


def _limit_members(found: Reflection) -> None:
    """Structs that each hold two of the next are small as types, but not once written out."""
    payloads = [entry.payload.members for entry in found.entry_points if entry.payload]
    pending = [r.members for r in found.resources] + [p.members for p in found.push_constants]
    pending, total = pending + payloads, 0
    while pending:
        members = pending.pop()
        total += len(members)
        if total > MAX_MEMBERS:
            raise BinaryError(f"its layouts have more than {MAX_MEMBERS:,} members")
        pending += [member.members for member in members if member.members]
