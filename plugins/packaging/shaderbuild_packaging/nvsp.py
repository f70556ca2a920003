"""ShaderMake's permutation blobs.

`NVSP`, then for each permutation the lengths of its key and its binary as little-endian u32, the
key and the binary. Nothing is padded. A lone shader without defines is stored bare.
"""

import struct
from collections.abc import Sequence

from shaderbuild.api import Request, Result


def blob(keys: Sequence[str], binaries: Sequence[bytes]) -> bytes:
    if list(keys) == [""]:
        return binaries[0]
    parts = [b"NVSP"]
    for key, binary in zip(map(str.encode, keys), binaries, strict=True):
        parts += [struct.pack("<II", len(key), len(binary)), key, binary]
    return b"".join(parts)


def run(request: Request) -> Result:
    return Result({"file": blob(request.params, [each["binary"] for each in request.members])})
