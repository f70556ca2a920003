"""An outside judge: `agree` compares a reflection with `spirv-cross --reflect`."""

import json
import math
import re
import subprocess

DESCRIPTORS = {
    "ubos": {"uniform_buffer"},
    "ssbos": {"storage_buffer"},
    "textures": {"combined_image_sampler"},
    "separate_images": {"sampled_image", "uniform_texel_buffer"},
    "separate_samplers": {"sampler"},
    "images": {"storage_image", "storage_texel_buffer"},
    "subpass_inputs": {"input_attachment"},
    "acceleration_structures": {"acceleration_structure_khr"},
}
PREFIXES = {"": "float32", "d": "float64", "i": "int32", "u": "uint32", "b": "bool"}
PREFIXES |= {f"{t[0]}{n}": f"{t}{n}" for t in ("float", "int", "uint") for n in (8, 16, 64)}
SCALARS = {"float": "float32", "double": "float64", "int": "int32", "uint": "uint32"}


def shape(glsl):
    """(scalar, rows, columns) in HLSL's terms."""
    if found := re.fullmatch(r"(\w*)(vec|mat)(\d)(?:x(\d))?", glsl):
        rows = int(found[3]) if found[2] == "mat" else 1
        return PREFIXES[found[1]], rows, int(found[4] or found[3])
    return SCALARS.get(glsl, glsl.removesuffix("_t")), 1, 1


def same_members(ours, theirs, types):
    assert len(ours) == len(theirs)
    for one, other in zip(ours, theirs, strict=True):
        assert one.name in ("", "$Element", other["name"])
        assert one.offset == other["offset"]
        assert list(one.array) == other.get("array", [])[::-1]
        assert one.array_stride * math.prod(one.array[1:]) == other.get("array_stride", 0)
        assert one.matrix_stride == other.get("matrix_stride", 0)
        if one.type == "struct":
            same_members(one.members, types[other["type"]]["members"], types)
        else:
            assert (one.type, one.rows, one.columns) == shape(other["type"])
            assert not one.matrix_stride or one.row_major != other.get("row_major", False)


def same_layout(ours, theirs, types):
    fields = types[theirs["type"]]["members"]
    if ours.stride:
        (element,) = fields
        assert ours.stride == element["array_stride"]
        fields = [element | {"array": element["array"][:-1]}]
        inner = fields[0]["array"]
        fields[0]["array_stride"] = ours.stride // inner[-1] if inner else 0
    wrapped = len(fields) == 1 and (ours.stride or fields[0]["name"] == ours.name)
    if wrapped and fields[0]["type"] in types and not fields[0].get("array"):
        fields = types[fields[0]["type"]]["members"]
    same_members(ours.members, fields, types)


def same_resource(ours, theirs, group, types):
    lengths = theirs.get("array", [])
    assert (ours.count, ours.is_array) == (math.prod(lengths) or "unbounded", bool(lengths))
    assert ours.descriptor_type in DESCRIPTORS[group]
    assert ours.input_attachment_index == theirs.get("input_attachment_index")
    if ours.dimension:
        assert theirs["type"].lower().endswith(ours.dimension.replace("_", ""))
        assert ours.image_format == theirs.get("format", ours.image_format)
    if group == "ssbos":
        assert (ours.access == "read") == theirs.get("readonly", False)
    if ours.members:
        same_layout(ours, theirs, types)


def agree(reflection, binary):
    command = ["spirv-cross", "-", "--reflect"]
    theirs = json.loads(subprocess.run(command, input=binary, capture_output=True).stdout)
    types = theirs.get("types", {})
    listed = [(group, item) for group in DESCRIPTORS for item in theirs.get(group, [])]
    slots = [(r.set, r.binding, r) for r in reflection.resources if r.binding is not None]
    slots += [(r.counter.set, r.counter.binding, None) for r in reflection.resources if r.counter]
    assert sorted(slot[:2] for slot in slots) == sorted((i["set"], i["binding"]) for _, i in listed)
    for *place, ours in slots:
        there = [(g, i) for g, i in listed if [i["set"], i["binding"]] == place]
        if ours is None:
            assert any("counter" in item["name"] for _, item in there)
            continue
        # It names a buffer after its block's type, so only other resources go by name.
        named = [(g, i) for g, i in there if i["name"] == ours.name]
        named = named or [(g, i) for g, i in there if ours.descriptor_type in DESCRIPTORS[g]]
        failures = []
        for group, item in named:
            try:
                same_resource(ours, item, group, types)
            except AssertionError as failure:
                failures.append(failure)
        assert len(failures) < len(named), (ours.name, failures)
    for ours, other in zip(
        reflection.push_constants, theirs.get("push_constants", []), strict=True
    ):
        same_members(ours.members, types[other["type"]]["members"], types)
    constants = {c["id"]: c["default_value"] for c in theirs.get("specialization_constants", [])}
    assert {c.id for c in reflection.specialization_constants} == set(constants)
    for constant in reflection.specialization_constants:
        assert math.isclose(constant.default, constants[constant.id], rel_tol=1e-6)
    assert {e.name for e in reflection.entry_points} == {e["name"] for e in theirs["entryPoints"]}
    if reflection.stage != "library":
        (entry,) = reflection.entry_points
        if "workgroup_size" in theirs["entryPoints"][0]:
            assert list(entry.group_size) == theirs["entryPoints"][0]["workgroup_size"]
        for varyings, key in ((entry.inputs, "inputs"), (entry.outputs, "outputs")):
            located = {(v.location, v.type, v.components) for v in varyings if not v.system_value}
            assert located == {(v["location"], *shape(v["type"])[::2]) for v in theirs.get(key, [])}
