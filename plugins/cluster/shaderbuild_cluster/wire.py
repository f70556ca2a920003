"""What travels to a Dask worker, as msgpack inside a task's one argument."""

from msgspec import Struct

from shaderbuild.messages import Call


class Needs(Struct, array_like=True):
    """What a worker must share with the coordinator for its results to be the same."""

    code: dict[str, str]  # a digest or a version for each package
    compiler: list[str]  # DXC and its signer, among `tools`. A worker finds its own
    dxc_version: str
    tools: dict[str, bytes]  # digests by the coordinator's paths
    local_plugins: dict[str, bytes]
    timeout: float
    memory_limit: float


class Batch(Struct, array_like=True):
    needs: bytes
    calls: list[tuple[Call, bytes]]  # each with the digest of its table of files
    blobs: dict[bytes, bytes]  # the tables and files that the worker may not have yet


Table = dict[str, bytes]
"""Digests by path, with MISSING where there is no file."""
