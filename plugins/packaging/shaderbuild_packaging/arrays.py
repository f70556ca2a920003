"""C headers of byte arrays, laid out as ShaderMake's are.

The parameters list each array's element type, its symbol and the keys of the members that it holds.
"""

import re

from shaderbuild.api import Request, Result
from shaderbuild_packaging.nvsp import blob

_DECIMAL = [f"{value}," for value in range(256)]
_LINE = re.compile(r".{128}[^,]*,|.+")


def binaries(request: Request) -> Result:
    pairs = zip(request.params, request.members, strict=True)
    arrays = [_array(kind, name, key, each["binary"]) for (kind, name, (key,)), each in pairs]
    return Result({"file": b"".join(arrays)})


def blobs(request: Request) -> Result:
    members = iter(request.members)
    arrays = [
        _array(kind, name, "", blob(keys, [next(members)["binary"] for _ in keys]))
        for kind, name, keys in request.params
    ]
    return Result({"file": b"".join(arrays)})


def _array(kind: str, symbol: str, defines: str, data: bytes) -> bytes:
    # Escaped to one line of ASCII. The closing brace keeps a backslash from continuing it.
    comment = re.sub(r"[^ -~]", lambda found: ascii(found[0])[1:-1], defines)
    lines = "\n    ".join(_LINE.findall("".join([_DECIMAL[value] for value in data])))
    return f"// {{{comment}}}\nconst {kind} {symbol}[] = {{\n    {lines}\n}};\n".encode()
