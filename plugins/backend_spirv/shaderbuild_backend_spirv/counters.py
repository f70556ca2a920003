"""The hidden counters of structured buffers: whose they are, and removing those left unused.

DXC gives a counter a descriptor of its own. An engine that does not expect it never binds it.
"""

from shaderbuild_backend_spirv.index import ACCESS_CHAINS, Index
from shaderbuild_backend_spirv.module import Instruction, parse, read_string

PREFIX = "counter.var."
_ANNOTATIONS = ("OpName", "OpDecorate", "OpDecorateString")


def owners(index: Index) -> dict[int, list[Instruction]]:
    """The buffers that each counter may belong to, by the counter's id.

    There is none if only the counter is used, for DXC then drops the buffer. There are several if
    namespaces repeat a name, which is the only link unless -fspv-reflect was given.
    """
    buffers = index.variables("Uniform", "StorageBuffer")
    found = {
        counter: [buffer]
        for buffer in buffers
        for counter in index.decorations(buffer.id).get("CounterBuffer", ())
    }
    for at, counter in enumerate(buffers):
        name = index.name(counter.id)
        if name.startswith(PREFIX) and counter.id not in found:
            named = [buffer for buffer in buffers if PREFIX + index.name(buffer.id) == name]
            counted = [buffer for buffer in named if _always_counted(index, buffer)]
            # DXC 1.8 declares such a counter just after its buffer, and 1.9 just before it.
            kin = [item for item in buffers if item in counted or index.name(item.id) == name]
            beside = at + 1 if kin[-1] in counted else at - 1
            if buffers[beside] in counted:
                found[counter.id] = [buffers[beside]]
            else:
                found[counter.id] = [buffer for buffer in named if _may_count(index, buffer)]
    return found


def remove_unused(binary: bytes) -> tuple[bytes, list[str]]:
    """Drop the counters that no instruction uses, but for those of Append and Consume buffers.

    Gives the module, and the names of the buffers that lost a counter.
    """
    if PREFIX.encode() not in binary:
        return binary, []
    module = parse(binary)
    index = Index(module)
    dead: set[int] = set()
    for counter, buffers in owners(index).items():
        if not any(_always_counted(index, buffer) for buffer in buffers):
            dead |= _idle_pointers(index, counter)
    if not dead:
        return binary, []
    module.instructions = [
        _without_interface(item, dead) if item.op == "OpEntryPoint" else item
        for item in module.instructions
        if item.id not in dead and not _describes(item, dead)
    ]
    names = (index.name(item.id) for item in index.by_op["OpVariable"] if item.id in dead)
    return module.to_bytes(), [name.removeprefix(PREFIX) for name in names]


def _always_counted(index: Index, buffer: Instruction) -> bool:
    return _type_name(index, buffer).startswith(("type.Append", "type.Consume"))


def _may_count(index: Index, buffer: Instruction) -> bool:
    return _type_name(index, buffer).startswith(("type.RWStructured", "type.RasterizerOrderedS"))


def _type_name(index: Index, variable: Instruction) -> str:
    return index.name(index.unwrap(index.pointee(variable))[1].id)


def _idle_pointers(index: Index, variable: int) -> set[int]:
    """The variable and every pointer into it, or nothing if any of them is used."""
    pointers = {variable}
    for item in (*index.by_op["OpExtInst"], *index.by_op["OpVariable"], *index.body):
        if pointers.isdisjoint(item.operands) or pointers.isdisjoint(item.ids()):
            continue
        if item.op not in (*ACCESS_CHAINS, "OpCopyObject") and not _is_debug_record(index, item):
            return set()
        pointers.add(item.id)
    return pointers


def _is_debug_record(index: Index, item: Instruction) -> bool:
    return item.op == "OpExtInst" and item.id in index.by_id


def _describes(item: Instruction, dead: set[int]) -> bool:
    if item.op == "OpDecorateId":
        return not dead.isdisjoint((item.operands[0], *item.operands[2:]))
    return item.op in _ANNOTATIONS and item.operands[0] in dead


def _without_interface(entry: Instruction, dead: set[int]) -> Instruction:
    interface = read_string(entry.operands[2:])[1]
    head = entry.operands[: len(entry.operands) - len(interface)]
    return Instruction(entry.op, operands=(*head, *(v for v in interface if v not in dead)))
