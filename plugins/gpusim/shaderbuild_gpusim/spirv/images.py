"""SPIR-V's image instructions. An image is a handle, and a sampled image is two."""

from collections.abc import Sequence
from typing import Any

from shaderbuild_backend_spirv.module import Instruction
from shaderbuild_gpusim.builder import RESIDENT, ZERO
from shaderbuild_gpusim.ir import F32, U32, Value
from shaderbuild_gpusim.spirv.context import Context, Scalars, Translation

# The optional operands, in the order of their bits in the mask.
_OPTIONS = "bias level dx dy offset offset offsets sample lowest".split()
_BITS = (1, 2, 4, 4, 8, 16, 32, 64, 128)


def _options(c: Context, words: Sequence[int]) -> dict[str, Scalars]:
    names = [name for name, bit in zip(_OPTIONS, _BITS, strict=True) if words and words[0] & bit]
    return {name: c.values[id] for name, id in zip(names, words[1:], strict=False)}


def _source(c: Context, item: Instruction) -> list[Value]:
    handles, coordinates = (c.values[id] for id in item.operands[:2])
    return [*handles, *c.builder.padded(coordinates, 4, F32)]


def _result(c: Context, item: Instruction, texel: Scalars) -> Scalars:
    return [*[RESIDENT] * ("Sparse" in item.op), *texel][: len(c.types.scalars(item.type))]


def _sample(c: Context, item: Instruction) -> Scalars:
    compares = "Dref" in item.op
    given = _options(c, item.operands[2 + compares :])
    options: dict[str, Any] = {
        name: c.builder.cast("convert", given[name][0], F32)
        for name in ("level", "bias", "lowest")
        if name in given
    }
    if compares:
        (options["reference"],) = c.values[item.operands[2]]
    if "dx" in given:
        options["gradients"] = given["dx"], given["dy"]
    type, offset = c.types.scalars(item.type)[-1], given.get("offset", ())
    return _result(c, item, c.builder.sample(type, _source(c, item), offset, **options))


def _gather(c: Context, item: Instruction) -> Scalars:
    builder, given, compares = c.builder, _options(c, item.operands[3:]), "Dref" in item.op
    reference = c.values[item.operands[2]] if compares else []
    channel = 0 if compares else c.integer(item.operands[2])
    types, source = c.types.scalars(item.type)[-4:], _source(c, item)

    def at(offset: Scalars) -> Scalars:
        args = (*source, *builder.padded(offset), *reference)
        return builder.emit("gather", types, *args, detail=channel)

    if "offsets" not in given:
        return _result(c, item, at(given.get("offset", ())))
    # Each offset gives the first texel of its own footprint.
    return _result(c, item, [at(given["offsets"][n : n + 2])[3] for n in range(0, 8, 2)])


def _texel(c: Context, item: Instruction, options_at: int) -> Scalars:
    given = _options(c, item.operands[options_at:])
    (image,), coordinates = (c.values[id] for id in item.operands[:2])
    (level,) = given.get("level") or given.get("sample") or [ZERO]
    return c.builder.texel(image, level, coordinates, given.get("offset", ()))


def _read(c: Context, item: Instruction) -> Scalars:
    types = [c.types.scalars(item.type)[-1]] * 4
    return _result(c, item, c.builder.emit("texel_load", types, *_texel(c, item, 2)))


def _write(c: Context, item: Instruction) -> None:
    # Channels that the shader's type lacks are open. DXIL repeats the first, so we do too.
    given = c.values[item.operands[2]]
    c.builder.emit("texel_store", [], *_texel(c, item, 3), *given, *given[:1] * (4 - len(given)))


def _query(c: Context, item: Instruction) -> Scalars:
    (image,), *level = c.args(item)
    found = c.builder.emit("texture_size", [U32] * 4, image, *(level[0] if level else [ZERO]))
    return list(found[: len(c.types.scalars(item.type))] if "Size" in item.op else found[3:])


_SPARSE_TOO: dict[str, Translation] = {
    **{f"Sample{kind}{how}plicitLod": _sample for kind in ("", "Dref") for how in ("Im", "Ex")},
    "Gather": _gather,
    "DrefGather": _gather,
    "Fetch": _read,
    "Read": _read,
}

TRANSLATIONS: dict[str, Translation] = {
    **{f"OpImage{kind}{name}": f for kind in ("", "Sparse") for name, f in _SPARSE_TOO.items()},
    **{f"OpImageQuery{name}": _query for name in ("Size", "SizeLod", "Levels", "Samples")},
    "OpImageQueryLod": lambda c, item: [*c.builder.level_of_detail(_source(c, item))[:0:-1]],
    "OpImageWrite": _write,
    "OpImageSparseTexelsResident": lambda c, item: [c.builder.op("ne", *c.args(item)[0], 0)],
    "OpSampledImage": lambda c, item: [handles[0] for handles in c.args(item)],
    "OpImage": lambda c, item: c.args(item)[0][:1],
}
