"""Marks a DXIL program from its debug info, as DXC writes that under -Od.

Scalars live in registers, which `dxil_registers` marks. Arrays stay in memory, split by member, and
their stores are marked here.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from shaderbuild_backend_dxil import types as llvm
from shaderbuild_backend_dxil.module import Module
from shaderbuild_gpusim.builder import Pointer
from shaderbuild_gpusim.dxil import decoder, listing
from shaderbuild_gpusim.ir import FLOAT, UNSIGNED, Data, Instruction, Value
from shaderbuild_gpusim.rays import dxil as library
from shaderbuild_trace.dxil_memory import Memories, Placed
from shaderbuild_trace.dxil_registers import Registers
from shaderbuild_trace.dxil_types import Metadata, Note, is_local, name_of
from shaderbuild_trace.probes import Marker, Place
from shaderbuild_trace.source import Doubts
from shaderbuild_trace.values import Change

_DECLARATION = re.compile(r"@llvm\.dbg\.declare\(.*")
_CALLS_SHADER = re.compile(r"@dx\.op\.(traceRay|callShader)\.")
# Hoisted or made up by the compiler: their lines are not where the thread is.
_BOOKKEEPING = re.compile(r"phi |alloca |br label |load %|call .*@dx\.op\.(create|annotate)Handle")


class _View(NamedTuple):
    """A variable's name for the scalars of an array or a struct in memory."""

    name: str
    call: str | None  # the inlined call that it belongs to
    parts: Placed
    is_local: bool = False


class Decoder(decoder.Decoder):
    def __init__(self, doubts: Doubts, module: Module) -> None:
        super().__init__(module)
        self._marker, self._metadata = Marker(self.builder), Metadata(module, doubts)
        self._memories = Memories(module, self._layout, self._metadata)
        self._registers = Registers(self._marker, self._metadata, doubts, self._operand)
        self._views: dict[str, list[_View]] = defaultdict(list)  # by `%local` or `@global`
        self._stores: dict[Value, list[_View]] = {}  # by handle
        self._parameters: list[tuple[str, Place]] = []  # a library's, until they are marked
        for symbol, name, placed in self._memories.globals():
            self._views[f"@{symbol}"] += [_View(name, None, placed)] * bool(placed)

    def inline(self, name: str, arguments: Sequence[Any], result: llvm.Type) -> Value | None:
        """Each function has local names of its own."""
        outer, outermost = self._views, self._registers.outermost
        self._views = defaultdict(list, {k: v for k, v in outer.items() if k[0] == "@"})
        self._registers.outermost = outermost or next(iter(self._bodies[name].values()))
        declarations = "\n".join(_DECLARATION.findall(self._module.functions[name].body))
        for note in self._metadata.notes(declarations):
            if (local := self._declare(note)) and not outermost:
                is_parameter = self._metadata.node(note.variable).get("arg", "0") != "0"
                self._parameters += [(local, self._metadata.place(note.location))] * is_parameter
        value = super().inline(name, arguments, result)
        self._views, self._registers.outermost = outer, outermost
        return value

    def _instruction(self, line: listing.Line) -> Any:
        if line.result is None and line.opcode in ("getelementptr", "bitcast", "addrspacecast"):
            return super()._instruction(line)  # a constant expression
        place, block = self._metadata.place(line.debug), self.builder.block
        for local, declared in reversed(self._parameters):
            if isinstance(pointer := self._locals.get(local[1:]), Pointer):
                self._stores[pointer.handle] = self._views[local]
                self._mark_whole(pointer, None, declared)
        self._parameters.clear()
        if line.leading and self._metadata.calls(line.debug)[0]:
            self._registers.lead(line, place)
        if not _BOOKKEEPING.match(f"{line.opcode} {line.text}"):
            self._marker.reach(place)
            self._registers.mark_held(place)
        self._registers.before(line, place)
        before = len(block.instructions)
        self._locals[line.result or ""] = result = super()._instruction(line)
        if line.opcode == "alloca":
            name, placed = self._memories.element(line.result or "", llvm.read_type(line.text)[0])
            self._stores[result.handle] = views = self._views[f"%{line.result}"]
            views += [_View(name, None, placed)] * bool(placed and not views)
        for each in block.instructions[before:]:
            if each.op in ("store", "atomic") and each.args[0] in self._stores:
                self._mark_store(each, line, place)
        if _CALLS_SHADER.search(line.text):
            payload = self._operand(llvm.split_list(line.text[:-1].partition("(")[2])[-1])
            self._mark_whole(payload, line.debug, place)
        self._registers.after(line, place)
        return result

    def _global(self, name: str) -> Pointer:
        pointer = super()._global(name)
        self._stores[pointer.handle] = self._views[f"@{name}"]
        return pointer

    def _declare(self, note: Note) -> str | None:
        """Gives the `%local` or `@global` that gains a name."""
        _, operand, variable, start, location = note
        pointer, name = llvm.read_type(operand)[0], operand.rpartition(" ")[2]
        if start is None or name == "undef":
            return None
        node, name = self._metadata.node(variable), name[0] + llvm.unquote(name[1:])
        if not (
            placed := self._memories.local(
                self._metadata.by_offset(variable), start, pointer.element
            )
        ):
            return None
        view = _View(name_of(node), self._metadata.calls(location)[0], placed, is_local(node))
        self._views[name].append(view)
        return name

    def _mark_store(self, store: Instruction, line: listing.Line, place: Place) -> None:
        handle, offset, value = store.args[:3]
        pointer = Pointer(handle, store.detail.space, offset, store.detail.displacement)
        if store.op == "atomic":
            value = self.builder.load(pointer, value.type)
        self._mark_scalar(pointer, value, line.debug, place)

    def _mark_whole(self, pointer: Pointer, location: str | None, place: Place) -> None:
        """A payload or attributes, which another shader has filled."""
        views = self._stores.get(pointer.handle, ())
        for at, part in {at: part for view in views for at, part in view.parts.items()}.items():
            if part.leaf:
                cell = Pointer(pointer.handle, pointer.space, displacement=at)
                type = (FLOAT if part.leaf.kind == "f" else UNSIGNED)[part.size // 8]
                self._mark_scalar(cell, self.builder.load(cell, type), location, place)

    def _mark_scalar(
        self, pointer: Pointer, value: Value, location: str | None, place: Place
    ) -> None:
        calls = self._metadata.calls(location)
        views = [view for view in self._stores[pointer.handle] if view.call in calls]
        views.sort(key=lambda view: calls.index(view.call))

        def naming(at: Data, bits: Data) -> Iterator[Change]:
            for view in views:
                part = view.parts.get(int(at) + pointer.displacement)
                if part and (leaf := part.fitting(value)):
                    outer = view.is_local and view.call != calls[0]
                    yield leaf.change(view.name, bits, "caller" if outer else "variable")

        self._marker.assign(place, naming, pointer.offset, value, indices=1)


class LibraryDecoder(Decoder, library.Decoder):
    pass
