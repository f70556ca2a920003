"""Reads the arrays, images and raw bytes that a case names."""

import io
import posixpath
from collections.abc import Callable

import numpy as np

from shaderbuild_gpusim.api import BindingError
from shaderbuild_gpusim.ir import Data

MAX_BYTES = 256 << 20
TYPED = (".npy", ".png", ".jpg", ".jpeg", ".bmp", ".tga", ".tif", ".tiff", ".dds")
"""The endings of files that say what type they hold."""

Read = Callable[[str], bytes | None]
"""Takes a path relative to the case file."""


def raw(read: Read, file: str, place: str) -> bytes:
    data = read(posixpath.normpath(file.replace("\\", "/")))
    if data is None:
        raise BindingError(f"{place}: there is no file {file}")
    limit(len(data), place)
    return data


def decoded(read: Read, file: str, place: str) -> Data:
    stream = io.BytesIO(raw(read, file, place))
    try:
        found = (
            np.lib.format.read_array(stream)
            if file.lower().endswith(".npy")
            else _image(stream, place)
        )
    except BindingError:
        raise
    except Exception as error:  # decoders raise all kinds for damaged files
        cause = str(error).replace(repr(stream), "it")
        raise BindingError(f"{place}: cannot read {file}: {cause}") from None
    if found.dtype.kind not in "iufV":
        raise BindingError(f"{place}: {file} holds {found.dtype}, not integers or floats")
    return found.astype(found.dtype.newbyteorder("="), copy=False)


def limit(size: int, place: str) -> None:
    if size > MAX_BYTES:
        raise BindingError(f"{place} takes {size:,} bytes, and the limit is {MAX_BYTES >> 20} MiB")


def _image(stream: io.BytesIO, place: str) -> Data:
    from PIL import Image

    with Image.open(stream) as image:
        limit(4 * image.width * image.height, place)
        return np.asarray(image if image.mode in ("L", "I;16", "F") else image.convert("RGBA"))
