"""Sample shaders, and readers written from the formats' descriptions."""

import struct
import subprocess

TINT = """
    #include "tint.hlsli"
    float4 main() : SV_Target { return tint() * (A + 1) + A1; }
    """
SOURCES = {
    "post/tint_ps.hlsl": TINT,
    "post/tint.hlsli": "float4 tint() { return 0.5; }\n",
    "flat_ps.hlsl": "float4 main() : SV_Target { return 1; }\n",
}
COLLIDING = """
    Texture2D<float4> T : register(t0);
    cbuffer C : register(b0) { float4 c; };
    float4 main() : SV_Target { return T[uint2(0, 0)] * c; }
    """
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def blob_entries(data):
    assert data[:4] == b"NVSP"
    entries, at = [], 4
    while at < len(data):
        key, size = struct.unpack_from("<II", data, at)
        at += 8 + key + size
        entries.append((data[at - size - key : at - size].decode(), data[at - size : at]))
    assert at == len(data)
    return entries


def array_in(header, symbol, scratch):
    """What a C compiler makes of an array in a header."""
    source, program = scratch / "dump.c", scratch / "dump"
    source.write_text(
        f'#include <stdint.h>\n#include <stdio.h>\n#include "{header.as_posix()}"\n'
        f"int main(void) {{ return !fwrite({symbol}, sizeof {symbol}, 1, stdout); }}\n"
    )
    subprocess.run(["gcc", "-std=c99", *STRICT, source, "-o", program], check=True)
    return subprocess.run([program], capture_output=True, check=True).stdout
