"""Traces a value back to the stage inputs that it is a copy of.

Every function on the way must have one caller, so that a parameter stands for one argument.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from shaderbuild_backend_spirv.editor import Editor
from shaderbuild_backend_spirv.index import ACCESS_CHAINS, storage_class
from shaderbuild_backend_spirv.module import Instruction


class Varying(NamedTuple):
    """An index that is known only when the shader runs."""

    id: int


Step: TypeAlias = int | Varying


class Input(NamedTuple):
    variable: int
    path: tuple[Step, ...] = ()


class Choice(NamedTuple):
    """glslang makes an input of each element of an array, so an index chooses among inputs."""

    by: int
    options: list["Origin"]


Origin: TypeAlias = "Input | Choice | list[Origin] | None"
"""Part of an input, a choice or a composite of origins, or None for anything else."""


class Origins:
    def __init__(self, editor: Editor, entry: int) -> None:
        self._editor = editor
        self._arguments: dict[int, int] = {}
        self._returns: dict[int, list[Instruction]] = {}
        self._times: dict[int, tuple[int, int]] = {}  # when it runs, and when its loops end
        self._known: dict[int, Origin] = {}
        self.code = list(self._inlined(entry))
        self._stores = defaultdict(list)
        merge, loop = 0, list[Instruction]()
        for time, item in enumerate(self.code):
            if item.op == "OpStore":
                self._stores[self._pointer(item.operands[0]).variable].append(item)
            if item.op == "OpLoopMerge" and not merge:
                merge = item.operands[0]
            loop.append(item)
            if not merge or item.id == merge:
                start = time + 1 - len(loop)
                self._times |= {id(each): (at, time) for at, each in enumerate(loop, start)}
                merge, loop = 0, []

    def of(self, value: int) -> Origin:
        if value not in self._known:
            self._known[value] = None  # what is made from itself is not an input
            self._known[value] = self._trace(self._editor.by_id[value])
        return self._known[value]

    def _inlined(self, function: int) -> Iterator[Instruction]:
        for item in self._editor.functions[function]:
            if item.op == "OpFunctionCall":
                body = self._editor.functions[item.operands[0]]
                parameters = (each.id for each in body if each.op == "OpFunctionParameter")
                self._arguments.update(zip(parameters, item.operands[1:], strict=True))
                self._returns[item.id] = [each for each in body if each.op == "OpReturnValue"]
                yield from self._inlined(item.operands[0])
            yield item

    def _trace(self, item: Instruction) -> Origin:
        words, editor = item.operands, self._editor
        match item.op:
            case "OpLoad":
                return self._load(item)
            case "OpCopyObject" | "OpCopyLogical":
                return self.of(words[0])
            case "OpCompositeExtract":
                return part(self.of(words[0]), words[1:])
            case "OpVectorExtractDynamic":
                return part(self.of(words[0]), [self._step(words[1])])
            case "OpCompositeInsert":
                return self._put(self.of(words[1]), item.type, words[2:], self.of(words[0]))
            case "OpVectorShuffle":
                pool = self._components(words[0]) + self._components(words[1])
                return self._whole([pool[n] if n < len(pool) else None for n in words[2:]])
            case "OpCompositeConstruct" if editor.by_id[item.type].op == "OpTypeVector":
                return self._whole([each for word in words for each in self._components(word)])
            case "OpCompositeConstruct":
                return self._whole([self.of(word) for word in words])
            case "OpPhi":
                return _common([self._fixed(self.of(word)) for word in words[::2]])
            case "OpFunctionCall":
                returns = self._returns[item.id]
                found = _common([self._kept(self.of(r.operands[0]), r) for r in returns])
                return self._restored(found, item)
        return None

    def _components(self, value: int) -> list[Origin]:
        count = len(self._editor.parts(self._editor.by_id[value].type))
        return [part(self.of(value), [n]) for n in range(count)] or [self.of(value)]

    def _step(self, index: int) -> Step:
        item = self._editor.by_id[index]
        return item.operands[0] if item.op == "OpConstant" else Varying(index)

    def _pointer(self, pointer: int) -> Input:
        item = self._editor.by_id[pointer]
        if item.op in (*ACCESS_CHAINS, "OpCopyObject"):
            base = self._pointer(item.operands[0])
            return Input(base.variable, (*base.path, *map(self._step, item.operands[1:])))
        if pointer in self._arguments:
            outer = self._pointer(self._arguments[pointer])
            return outer if self._fixed(outer) else Input(pointer)
        return Input(pointer)

    def _load(self, load: Instruction) -> Origin:
        place = self._pointer(load.operands[0])
        variable = self._editor.by_id[place.variable]
        storage = storage_class(variable) if variable.op == "OpVariable" else ""
        if storage not in ("Function", "Private"):
            built_in = "BuiltIn" in self._editor.index.decorations(variable.id)
            return place if storage == "Input" and not built_in else None
        type, end = self._editor.by_id[variable.type].operands[1], self._times[id(load)][1]
        held: Origin = None
        written: list[tuple[int, ...]] = [()] * len(variable.operands[1:])  # by an initialiser
        for store in self._stores[variable.id]:
            path = self._pointer(store.operands[0]).path
            if self._times[id(store)][0] > end or not _overlap(path, place.path):
                continue
            count = next((n for n, step in enumerate(path) if isinstance(step, Varying)), None)
            fixed = tuple(step for step in path[:count] if isinstance(step, int))
            new = self._kept(self.of(store.operands[1]), store) if count is None else None
            if any(_overlap(fixed, other) for other in written):
                new = _common([new, part(held, fixed)])
            held = self._put(held, type, fixed, new)
            written.append(fixed)
        return part(self._restored(held, load), place.path)

    def _put(self, whole: Origin, type: int, path: Sequence[int], new: Origin) -> Origin:
        if not path:
            return new
        types = self._editor.parts(type)
        parts = [part(whole, [n]) for n in range(len(types))]
        parts[path[0]] = self._put(parts[path[0]], types[path[0]], path[1:], new)
        return self._whole(parts)

    def _whole(self, parts: list[Origin]) -> Origin:
        """All of something's parts, in order, are that thing."""
        first = parts[0]
        if isinstance(first, Input) and first.path:
            parent = first._replace(path=first.path[:-1])
            count = len(self._editor.parts(self.type_of(parent)))
            if parts == [part(parent, [n]) for n in range(count)]:
                return parent
        return parts

    def type_of(self, place: Input) -> int:
        type = self._editor.index.pointee(self._editor.by_id[place.variable]).id
        for step in place.path:
            type = self._editor.parts(type)[step if isinstance(step, int) else 0]
        return type

    def _fixed(self, origin: Origin) -> Origin:
        if isinstance(origin, list):
            return [self._fixed(each) for each in origin]
        fixed = isinstance(origin, Input) and all(isinstance(n, int) for n in origin.path)
        return origin if fixed else None

    # A value that goes through memory takes its varying indices along, in variables of their own.

    def _kept(self, origin: Origin, store: Instruction) -> Origin:
        return _with_indices(origin, lambda index: self._editor.save(index, store))

    def _restored(self, origin: Origin, load: Instruction) -> Origin:
        return _with_indices(origin, lambda variable: self._editor.restore(variable, load))


def part(origin: Origin, path: Sequence[Step]) -> Origin:
    for step in path:
        if isinstance(origin, Input):
            origin = origin._replace(path=(*origin.path, step))
        elif isinstance(origin, Choice):
            origin = Choice(origin.by, [part(each, [step]) for each in origin.options])
        elif origin:
            origin = origin[step] if isinstance(step, int) else Choice(step.id, origin)
    return origin


def _overlap(a: Sequence[Step], b: Sequence[Step]) -> bool:
    return all(x == y or Varying in (type(x), type(y)) for x, y in zip(a, b, strict=False))


def _common(origins: list[Origin]) -> Origin:
    """What they agree on."""
    if lists := [each for each in origins if isinstance(each, list)]:
        return [_common([part(each, [n]) for each in origins]) for n in range(len(lists[0]))]
    return origins[0] if origins and all(each == origins[0] for each in origins) else None


def _with_indices(origin: Origin, change: Callable[[int], int]) -> Origin:
    if isinstance(origin, list):
        return [_with_indices(each, change) for each in origin]
    if isinstance(origin, Choice):
        return Choice(change(origin.by), [_with_indices(each, change) for each in origin.options])
    if origin is None:
        return None
    path = (step if isinstance(step, int) else Varying(change(step.id)) for step in origin.path)
    return Input(origin.variable, tuple(path))
