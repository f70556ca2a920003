"""SPIR-V types as members, turned back into HLSL's terms."""

from msgspec.structs import replace

from shaderbuild.errors import BinaryError
from shaderbuild_backend_spirv.index import Decorations, Index
from shaderbuild_backend_spirv.module import Instruction
from shaderbuild_reflect.layout import sized
from shaderbuild_reflect.model import Member

_NUMERIC = ("OpTypeVector", "OpTypeFloat", "OpTypeInt", "OpTypeBool", "OpTypePointer")


class Types:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._structs: dict[int, tuple[Member, ...]] = {}

    def fields(self, struct: Instruction) -> tuple[Member, ...]:
        if struct.id not in self._structs:
            index = self._index
            self._structs[struct.id] = tuple(
                self.member(
                    index.by_id[kind],
                    index.name((struct.id, at)),
                    index.decorations((struct.id, at)),
                )
                for at, kind in enumerate(struct.operands)
            )
        return self._structs[struct.id]

    def member(
        self, kind: Instruction, name: str = "", decorations: Decorations | None = None
    ) -> Member:
        """A type without explicit layout has its shape only: `layout.pack` gives it offsets."""
        index, decorations = self._index, decorations or {}
        member = Member(name, decorations.get("Offset", (0,))[0], 0, "struct")
        lengths, element = index.unwrap(kind)
        if lengths:
            for _ in lengths[1:]:
                kind = index.by_id[kind.operands[0]]
            stride = index.decorations(kind.id).get("ArrayStride", (0,))[0]
            member = replace(member, array=tuple(lengths), array_stride=stride)
        if element.op == "OpTypeStruct":
            fields = self.fields(element)
            return sized(replace(member, members=fields, struct_name=index.name(element.id)))
        if element.op == "OpTypeMatrix":
            # DXC swaps both the dimensions and the majorness.
            member = replace(
                member,
                rows=element.operands[1],
                row_major="ColMajor" in decorations,
                matrix_stride=decorations.get("MatrixStride", (1,))[0],
            )
            element = index.by_id[element.operands[0]]
        if element.op not in _NUMERIC:
            return replace(member, struct_name=element.op)  # opaque, from inline SPIR-V
        columns = 1
        if element.op == "OpTypeVector":
            element, columns = index.by_id[element.operands[0]], element.operands[1]
        return sized(replace(member, type=scalar(element), columns=columns))


def scalar(kind: Instruction) -> str:
    match kind.op:
        case "OpTypeFloat":
            return f"float{kind.operands[0]}"
        case "OpTypeInt":
            return f"{'int' if kind.operands[1] else 'uint'}{kind.operands[0]}"
        case "OpTypeBool":
            return "bool"
        case "OpTypePointer":
            return "uint64"  # a device address
    raise BinaryError(f"the SPIR-V module has an {kind.op} where a scalar type must be")
