"""An outside judge: `agree` compares a reflection with DXC's ID3D12ShaderReflection."""

import ctypes
import itertools
import math
from ctypes import byref, c_char_p, c_int32, c_uint8, c_uint32, c_uint64, c_void_p

from shaderbuild_frontend_hlsl.dxc import Buffer, Method, guid, release

SHADER = guid("5a58797d-a72c-478d-8ba2-efc6b0efe88e")
LIBRARY = guid("8e349d19-54db-4a56-9dc9-119d87bdb804")
# By D3D_SHADER_INPUT_TYPE, D3D_SRV_DIMENSION and D3D_SHADER_VARIABLE_TYPE.
INPUTS = {
    0: "b constant_buffer",
    1: "t texture_buffer",
    2: "t texture",
    3: "s sampler",
    4: "u texture",
    5: "t structured_buffer",
    6: "u structured_buffer",
    7: "t byte_address_buffer",
    8: "u byte_address_buffer",
    11: "u structured_buffer",
    12: "t acceleration_structure",
    13: "u feedback_texture",
}
DIMENSIONS = [None, None, *"1d 1d_array 2d 2d_array 2d_ms 2d_ms_array 3d cube cube_array".split()]
SCALARS = {0: "struct", 1: "bool", 2: "int32", 3: "float32", 19: "uint32", 39: "float64"}
SCALARS |= {54: "float32", 56: "int32", 57: "uint32"}  # minimum precision
SCALARS |= {58: "int16", 59: "uint16", 60: "float16", 61: "int64", 62: "uint64"}


def record(names, **kinds):
    """A structure of UINTs, but for `kinds`, with room for the fields that follow them."""
    kinds = {"name": c_char_p, "rest": c_uint8 * 256} | kinds
    fields = [(name, kinds.get(name, c_uint32)) for name in [*names.split(), "rest"]]
    return type("Record", (ctypes.Structure,), {"_fields_": fields})


ShaderDesc = record("version name flags buffers resources inputs outputs instructions")
Binding = record("name type register count flags returns dimension samples space")
BufferDesc = record("name type variables size")
VariableDesc = record("name offset size")
TypeDesc = record("kind type rows columns elements members offset")
Parameter = record("name index register system component mask", mask=c_uint8)


def child(slot, this, *index):
    return c_void_p(Method(slot, c_void_p, *[c_uint32] * len(index))(this, *index))


def describe(kind, slot, this, *index):
    out = kind()
    failed = Method(slot, c_int32, *[c_uint32] * len(index), c_void_p)(this, *index, byref(out))
    return None if failed else out


def each(kind, slot, this):
    return itertools.takewhile(bool, (describe(kind, slot, this, n) for n in itertools.count()))


def fields(kind):
    for at in range(describe(TypeDesc, 0, kind).members):
        name = Method(3, c_char_p, c_uint32)(kind, at)
        yield name.decode(), describe(TypeDesc, 0, child(1, kind, at)).offset, child(1, kind, at)


def same_members(ours, theirs):
    theirs = list(theirs)
    assert len(ours) == len(theirs)
    for one, (name, offset, kind) in zip(ours, theirs, strict=True):
        shape = describe(TypeDesc, 0, kind)
        assert (one.name, one.offset) == (name or one.name, offset)
        assert (math.prod(one.array) if one.array else 0) == shape.elements
        assert one.type == SCALARS[shape.type]
        if one.type == "struct":
            same_members(one.members, fields(kind))
        else:
            assert (one.rows, one.columns) == (shape.rows, shape.columns)
            assert shape.kind == (3 - one.row_major if one.matrix_stride else min(shape.kind, 1))


def same_layout(ours, buffer):
    variables = []
    for at in range(describe(BufferDesc, 0, buffer).variables):
        desc = describe(VariableDesc, 0, child(1, buffer, at))
        variables.append((desc.name.decode(), desc.offset, child(1, child(1, buffer, at))))
        if [member.name for member in ours.members[at : at + 1]] == [variables[-1][0]]:
            assert ours.stride or ours.members[at].size == desc.size
    if len(variables) == 1 and variables[0][0] in ("$Element", ours.name):
        shape = describe(TypeDesc, 0, variables[0][2])
        if not shape.type and (ours.is_array or not shape.elements):
            variables = fields(variables[0][2])
    same_members(ours.members, variables)


def same_resource(ours, theirs):
    typed = ours.kind == "typed_buffer"
    assert f"{ours.register_class} {'texture' if typed else ours.kind}" == INPUTS[theirs.type]
    assert ours.count == (theirs.count if 0 < theirs.count < 2**32 - 1 else "unbounded")
    assert bool(ours.counter) == (theirs.type == 11)
    assert ours.dimension == DIMENSIONS[theirs.dimension] or ours.kind == "texture_buffer"
    assert ours.stride in (None, theirs.samples)
    if ours.binding is None:
        assert theirs.register == 2**32 - 1
    else:
        assert (ours.set, ours.binding) == (theirs.space, theirs.register)


def same_signature(ours, theirs):
    rows = set()
    for varying in ours:
        name = varying.semantic.rstrip("0123456789")
        first, mask = int(varying.semantic[len(name) :]), (1 << varying.components) - 1
        for row in range(varying.rows if varying.location is not None else 0):
            rows.add((name, first + row, varying.location + row, mask << varying.component))
    packed = [p for p in theirs if p.register != 2**32 - 1]
    assert rows == {(p.name.decode().upper(), p.index, p.register, p.mask) for p in packed}


def agree(reflection, binary, compiler):
    this, library = c_void_p(), reflection.stage == "library"
    create = Method(13, c_int32, c_void_p, c_char_p, c_void_p)
    source = Buffer(binary, len(binary))
    assert not create(compiler.utils, byref(source), LIBRARY if library else SHADER, byref(this))
    if library:
        count = describe(record("name flags functions"), 3, this).functions
        scopes = [(child(4, this, at), 2, 3) for at in range(count)]
    else:
        scopes = [(this, 5, 6)]
    ours, seen = {resource.name: resource for resource in reflection.resources}, set()
    for scope, buffer_slot, binding_slot in scopes:
        for binding in each(Binding, binding_slot, scope):
            resource = ours[binding.name.decode()]
            seen.add(resource.name)
            same_resource(resource, binding)
            if resource.size or resource.stride:
                name = binding.name + (b"[0]" if resource.is_array and resource.stride else b"")
                buffer = Method(buffer_slot, c_void_p, c_char_p)(scope, name)
                same_layout(resource, c_void_p(buffer))
    assert seen == set(ours)
    if not library:
        (entry,) = reflection.entry_points
        for varyings, slot in ((entry.inputs, 7), (entry.outputs, 8)):
            same_signature([v for v in varyings if v.rate == "vertex"], each(Parameter, slot, this))
        size = [c_uint32() for _ in "xyz"]
        Method(20, c_uint32, c_void_p, c_void_p, c_void_p)(this, *map(byref, size))
        assert (entry.group_size or (0, 0, 0)) == tuple(side.value for side in size)
        assert reflection.instructions["total"] == describe(ShaderDesc, 3, this).instructions
        # Bit 1 means early depth here and something else in the container.
        required = Method(21, c_uint64)(this) & ~2
        assert (
            len(set(reflection.capabilities) - {"RawAndStructuredBuffers"}) == required.bit_count()
        )
    release(this)
