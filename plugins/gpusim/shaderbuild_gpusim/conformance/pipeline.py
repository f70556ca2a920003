"""Runs one of the suite's pipelines, and judges it by the suite's rules."""

import re
from collections.abc import Iterator
from typing import Any, get_args

import numpy as np

from shaderbuild_gpusim import binding, compare
from shaderbuild_gpusim.api import Buffer, Result, Sampler, Shader, Texture
from shaderbuild_gpusim.conformance import rays
from shaderbuild_gpusim.conformance.suite import contents, numbers
from shaderbuild_gpusim.ir import U8, Data
from shaderbuild_gpusim.storage import Address
from shaderbuild_reflect import layout
from shaderbuild_reflect.model import Reflection, Resource

Table = dict[str, Any]
Found = dict[tuple[str, int], tuple[str, int]]  # from the suite's buffers to ours


def run(shader: Shader, pipeline: Table, wave_size: int | None) -> list[str]:
    """Gives the names of the results that are wrong."""
    bind, found = bound(shader.reflection, pipeline)
    ids = {each.id: each.name for each in shader.reflection.specialization_constants}
    constants = {
        ids[int(each["ConstantID"])]: numbers(each["Type"], [each["Value"]])[0]
        for each in pipeline["Shaders"][0].get("SpecializationConstants", [])
    }
    groups = pipeline.get("DispatchParameters", {}).get("DispatchGroupCount", [1])
    result = shader.dispatch([*map(int, groups)], bind, wave_size=wave_size, constants=constants)
    stopped = [] if result.finished else [result.findings[-1].message]
    return stopped + wrong_results(pipeline, result, found)


def bound(reflection: Reflection, pipeline: Table) -> tuple[Table, Found]:
    named = {each["Name"]: each for each in pipeline["Buffers"]}
    samplers = {each["Name"]: _sampler(each) for each in pipeline.get("Samplers", [])}
    entries = list(_entries(reflection, pipeline))
    bind: Table = {}
    found = Found()
    for name, resource in binding.interface(reflection).items():
        if name == "ResourceDescriptorHeap":
            heap = {int(each["HeapIndex"]): each for each in entries if "HeapIndex" in each}
            bind[name] = [None] * (max(heap) + 1)
            for number, entry in heap.items():
                (bind[name][number],) = _values(entry, named[entry["Name"]], resource)
                found[entry["Name"], 0] = name, number
        elif resource.descriptor_type == "push":
            bind[name] = _push_constants(pipeline["PushConstants"][0])
        elif resource.kind == "sampler" and (fixed := _static_sampler(reflection, resource)):
            bind[name] = fixed
        elif match := _entry_for(resource, reflection.target, entries):
            entry, skipped = match
            values: list[Any] = [samplers.get(entry["Name"])]
            if resource.kind == "acceleration_structure":
                values = rays.scenes(pipeline, entry["Name"])
            elif resource.kind != "sampler":
                values = _values(entry, named[entry["Name"]], resource)[skipped:]
                count = len(values) if resource.is_array else 1
                found |= {(entry["Name"], skipped + n): (name, n) for n in range(count)}
            bind[name] = values if resource.is_array else values[0]
    return bind, found


def wrong_results(pipeline: Table, result: Result, found: Found) -> list[str]:
    named, wrong = {each["Name"]: each for each in pipeline["Buffers"]}, []
    for rule in pipeline["Results"]:
        actual = contents(named[rule["Actual"]])
        for index, data in enumerate(actual):
            name, number = found.get((rule["Actual"], index), ("", 0))
            if name and (memory := result.memories(name)[number]):
                actual[index] = memory.bytes[: data.nbytes].view(data.dtype)
        expected = contents(named[rule["Expected"]])
        if not _holds(rule, np.concatenate(actual).view(U8), np.concatenate(expected)):
            wrong.append(rule["Result"])
    return wrong


def _entries(reflection: Reflection, pipeline: Table) -> Iterator[Table]:
    for number, descriptors in enumerate(pipeline.get("DescriptorSets", ())):
        for entry in descriptors["Resources"]:
            yield {**entry, "Set": number}
    settings = pipeline.get("RuntimeSettings", {}).get("DirectX", {}).get("RootParameters", [])
    parameters = reflection.root_signature.parameters if reflection.root_signature else ()
    for setting, parameter in zip(settings, parameters, strict=False):
        if setting["Kind"] != "DescriptorTable":
            place = {"Register": parameter.ranges[0].register, "Space": parameter.ranges[0].space}
            given = setting.get("Resource") or {"Name": setting["Name"], "Kind": "ConstantBuffer"}
            yield {**given, "DirectXBinding": place}


def _entry_for(resource: Resource, target: str, entries: list[Table]) -> tuple[Table, int] | None:
    """Also gives the place in the entry's array, as DXC splits arrays that are in structs."""
    nearest = None
    for entry in entries:
        kind, place = (
            entry["Kind"],
            entry.get("VulkanBinding" if target == "spirv" else "DirectXBinding"),
        )
        if not place:  # a test for the other API
            if entry["Name"] == resource.name:
                return entry, 0
            continue
        if target == "spirv":
            space, first = entry["Set"], int(place["Binding"])
            fits = kind.startswith("Sampler") == (resource.kind == "sampler")
        else:
            space, first = int(place["Space"]), int(place["Register"])
            fits = resource.register_class == {"RW": "u", "Co": "b", "Sa": "s"}.get(kind[:2], "t")
        skipped = (resource.binding or 0) - first
        if fits and space == resource.set and 0 <= skipped < (nearest[1] if nearest else 1 << 32):
            nearest = entry, skipped
    return nearest


def _static_sampler(reflection: Reflection, resource: Resource) -> Sampler | None:
    for parameter in reflection.root_signature.parameters if reflection.root_signature else ():
        place = parameter.ranges[0].space, parameter.ranges[0].register
        if parameter.sampler and place == (resource.set, resource.binding):
            # D3D12_FILTER has a bit for each linear filter, and the address modes count from 1.
            given: Any = parameter.sampler
            filters: Any = [("point", "linear")[given["filter"] >> bit & 1] for bit in (2, 4, 0)]
            modes: Any = tuple(get_args(Address)[given[f"address_{axis}"] - 1] for axis in "uvw")
            return Sampler(*filters, address=modes)  # type: ignore[misc]
    return None


def _values(entry: Table, buffer: Table, resource: Resource) -> list[Any]:
    kind, channels = entry["Kind"].removeprefix("RW"), int(buffer.get("Channels", 1))
    values: list[Any] = []
    for data in contents(buffer):
        if kind == "Buffer":
            values.append(Texture([data.reshape(-1, channels)], "buffer"))
        elif kind.startswith("Texture"):
            values.append(Texture(list(_levels(data, buffer["OutputProps"], channels))))
        else:
            # The suite rounds constant buffers up, and lets a view end inside an element.
            unit = 256 if kind == "ConstantBuffer" else resource.stride or 4
            size = max(layout.round_up(data.nbytes, unit), layout.extent(resource.members))
            values.append(Buffer(np.pad(data.view(U8), (0, size - data.nbytes))))
    return values


def _levels(data: Data, properties: Table, channels: int) -> Iterator[Data]:
    for level in range(int(properties.get("MipLevels", 1))):
        height, width = (max(1, int(properties[axis]) >> level) for axis in ("Height", "Width"))
        first, data = np.split(data, [height * width * channels])
        yield first.reshape(height, width, channels)


def _sampler(given: Table) -> Sampler:
    def snake(key: str, default: str) -> Any:
        word = re.sub(r"\B(?=[A-Z])", "_", given.get(key, default)).lower()
        return {"repeat": "wrap", "nearest": "point"}.get(word, word)

    return Sampler(
        filter=snake("MagFilter", "Linear"),
        min_filter=snake("MinFilter", "Linear"),
        mip_filter="point",
        address=snake("Address", "Clamp"),
        compare=snake("ComparisonOp", "Never"),
        min_lod=float(given.get("MinLOD", 0)),
        max_lod=float(given.get("MaxLOD", 1000)),
        lod_bias=float(given.get("MipLODBias", 0)),
    )


def _push_constants(block: Table) -> Data:
    data = np.zeros(256, U8)
    for value in block["Values"]:
        part = numbers(value["Format"], value["Data"]).view(U8)
        data[int(value["Offset"]) :][: len(part)] = part
    return data


def _holds(rule: Table, actual: Data, expected: Data) -> bool:
    if len(actual) != expected.nbytes:
        return False
    actual = actual.view(expected.dtype)
    if rule["Rule"] == "BufferExact":
        return bool(actual.tobytes() == expected.tobytes())
    if rule["Rule"] not in ("BufferFloatULP", "BufferFloatEpsilon"):
        raise ValueError(f"unknown rule {rule['Rule']}")
    close = compare.close(actual, expected, int(rule.get("ULPT", 0)), float(rule.get("Epsilon", 0)))
    if rule.get("DenormMode", "Any") == "Any" and expected.itemsize > 2:
        close |= (actual == 0) & (abs(expected) < np.finfo(expected.dtype).smallest_normal)
    if near := float(rule.get("ZeroTolerance", 0)):
        small = (abs(actual) <= near) | (abs(expected) <= near)
        close = np.where(small, compare.close(actual, expected, 0, near), close)
    return bool(close.all())
