"""The stage that runs a case again, and draws the textures that it writes."""

import base64
import itertools
from collections.abc import Iterator

import numpy as np

from shaderbuild.api import Request, Result
from shaderbuild_gpusim import compare
from shaderbuild_gpusim.cases import images, mismatch
from shaderbuild_gpusim.cases.contents import numbered
from shaderbuild_gpusim.cases.schema import Contents, Expect
from shaderbuild_gpusim.graphics import ports
from shaderbuild_gpusim.graphics.pipeline import Drawn
from shaderbuild_gpusim.ir import Data
from shaderbuild_gpusim.storage import Image
from shaderbuild_trace.stages import answered
from shaderbuild_trace.subject import Subject

_MOST = 8  # of a case
_SIDE = 256
_RED = (255, 40, 40)


def pictures(request: Request) -> Result:
    return answered(request, lambda subject, _: [*itertools.islice(_textures(subject), _MOST)])


def _textures(subject: Subject) -> Iterator[dict[str, object]]:
    resources = (each for shader in subject.shaders for each in shader.reflection.resources)
    names = {r.name for r in resources if r.kind == "texture" and r.access == "read_write"}
    if not names and subject.shaders[-1].reflection.stage != "pixel":
        return
    wave_size = subject.wave_size(None)
    runs = {chain[0].reflection.target: subject.run(chain, wave_size) for chain in subject.chains}
    names.update(*(each.outputs for each in runs.values() if isinstance(each, Drawn)))
    expect = subject.case.expect
    by_semantic = {ports.semantic(name): specs for name, specs in expect.items()}
    for name in sorted(names):
        specs = expect.get(name) or by_semantic.get(name, [])
        expected = dict(numbered(specs))
        held: dict[int, dict[str, Image]] = {}
        for target, result in runs.items():
            memories = result.memories(name) if result.finished and name in result.resources else ()
            for index, memory in enumerate(memories):
                if isinstance(memory, Image):
                    held.setdefault(index, {})[target] = memory
        for index, by_target in held.items():
            yield _texture(subject, by_target, expected.get(index))


def _texture(subject: Subject, held: dict[str, Image], spec: Expect | None) -> dict[str, object]:
    first = next(iter(held.values()))
    # Layers and slices lie one above the other.
    shape = (-1, int(first.width[0]), first.data.shape[1])
    texels = {target: image.array().reshape(shape) for target, image in held.items()}
    pairs = [(a, b, mismatch.ULPS, 0.0) for a, b in itertools.pairwise(texels)]
    wanted, limits = None, (spec.ulps, spec.epsilon) if spec else (0, 0.0)
    if spec and spec.image and subject.read(spec.image.replace("\\", "/")):
        texels = {target: images.rgba(each) for target, each in texels.items()}
        wanted = images.rgba(subject.loader.array(Contents(file=spec.image), None, first.name))
        limits = 0, spec.tolerance
    elif spec and (spec.file or spec.data is not None):
        wanted = subject.loader.array(spec, first.data.dtype, first.name)
    model = next(iter(texels.values()))
    if wanted is not None and (wanted.size, wanted.dtype) == (model.size, model.dtype):
        pairs += [(target, "expected", *limits) for target in texels]
        texels["expected"] = wanted.reshape(model.shape)
    brightest = max(float(np.nan_to_num(each, posinf=0).max()) for each in texels.values())
    white = max(brightest, 255 if model.dtype == np.uint8 else 1)
    pictures = [(label, _png(_colours(each, white))) for label, each in texels.items()]
    for left, right, ulps, epsilon in pairs:
        wrong = ~compare.close(texels[left], texels[right], ulps, epsilon).all(axis=2)
        marked = _colours(texels[left], white) // 3
        # Marked after shrinking, so that a single texel is never lost.
        rows, columns = (axis // _step(wrong) for axis in wrong.nonzero())
        marked[rows, columns] = _RED
        pictures.append((f"{left} and {right}: {wrong.sum():,} differ", _png(marked)))
    size = " x ".join(map(str, first.extent(0)))
    return {"name": f"{first.name}, {size}, white is {white:g}", "pictures": pictures}


def _step(texels: Data) -> int:
    return int(-(-max(texels.shape[:2]) // _SIDE))


def _colours(texels: Data, white: float) -> Data:
    small = texels[:: _step(texels), :: _step(texels), :3].astype(float)
    channels = small.shape[2]
    rgb = (
        small.repeat(3, 2) if channels == 1 else np.pad(small, [(0, 0), (0, 0), (0, 3 - channels)])
    )
    return (np.nan_to_num(rgb / white).clip(0, 1) * 255).round().astype(np.uint8)


def _png(rgb: Data) -> str:
    return "data:image/png;base64," + base64.b64encode(images.png(rgb)).decode()
