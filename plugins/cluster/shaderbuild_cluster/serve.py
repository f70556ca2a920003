"""Runs in a Dask worker. Stages run in its child processes, which may crash and stay warm."""

import asyncio
import dataclasses
import os
import threading

from msgspec.msgpack import decode, encode

from shaderbuild import disk
from shaderbuild.codedigest import Code
from shaderbuild.disk import Known
from shaderbuild.errors import UsageError
from shaderbuild.files import Files
from shaderbuild.isolated import Isolated
from shaderbuild.messages import Call, Reply, Setup
from shaderbuild.project import Project, Settings
from shaderbuild_cluster.wire import Batch, Needs, Table
from shaderbuild_frontend_hlsl import pipeline

_BLOB_BYTES_KEPT = 256 << 20
_RUNNERS_PER_THREAD = 2  # for as many projects that share the cluster


@dataclasses.dataclass
class _Blobs:
    known: dict[bytes, bytes] = dataclasses.field(default_factory=dict)
    size: int = 0


_blobs = _Blobs()
_digests: Known = {}
_examining = threading.Lock()
_mine = threading.local()


async def refusal(needs: bytes) -> str:
    """Why this worker cannot build the project, or nothing."""
    try:
        await asyncio.to_thread(_own_tools, decode(needs, type=Needs))
    except UsageError as error:
        return str(error)
    return ""


def run(packed: bytes) -> bytes:
    """A reply for each call, or None for one whose files must be sent again."""
    global _blobs
    batch = decode(packed, type=Batch)
    if _blobs.size > _BLOB_BYTES_KEPT:
        _blobs = _Blobs()
    blobs = _blobs
    blobs.size += sum(len(data) for key, data in batch.blobs.items() if key not in blobs.known)
    blobs.known.update(batch.blobs)
    runner, replies = _runner(batch.needs), list[Reply | None]()
    for call, table in batch.calls:
        try:
            paths = decode(blobs.known[table], type=Table) if table else {}
            call.files = {path: blobs.known[key] if key else None for path, key in paths.items()}
        except KeyError:
            replies.append(None)
        else:
            replies.append(runner.run(call))
    return encode(replies)


class _Runner:
    """One child process, set up for one project."""

    def __init__(self, needs: Needs) -> None:
        self._needs = needs
        self._tools: dict[str, str] = {}
        os.makedirs(cache := disk.cache_folder(), exist_ok=True)
        setup = Setup(cache, cache, needs.local_plugins)
        self.child = Isolated(setup, needs.timeout, needs.memory_limit)

    def run(self, call: Call) -> Reply:
        if self.child.cold():
            # A new child loads what is installed now, which may have changed.
            self._tools = _own_tools(self._needs)
        call.tools = tuple(self._tools[tool] for tool in call.tools)
        return self.child.run(call)


def _runner(needs: bytes) -> _Runner:
    runners: dict[bytes, _Runner] = _mine.__dict__.setdefault("runners", {})
    runners[needs] = runners.pop(needs) if needs in runners else _Runner(decode(needs, type=Needs))
    if len(runners) > _RUNNERS_PER_THREAD:
        runners.pop(next(iter(runners))).child.close()
    return runners[needs]


def _own_tools(needs: Needs) -> dict[str, str]:
    """This machine's path for each of the coordinator's. Raises UsageError for a difference."""
    with _examining:
        files = Files(os.getcwd(), _digests)
        project = Project(files, Settings(manifest={"project": {"dxc_version": needs.dxc_version}}))
        code = Code(files, (module.__name__ for module in project.plugins.modules.values()))
        for name, wanted in needs.code.items():
            if (found := code.of(name)[name]) != wanted:
                raise UsageError(f"its `{name}` is {found}, where this build's is {wanted}")
        own = pipeline.tools(project) if needs.compiler else ()
        if [*map(files.digest, own)] != [needs.tools[path] for path in needs.compiler]:
            raise UsageError(f"its compiler, {' with '.join(own)}, differs from this build's")
        tools = {path: path for path in needs.tools} | dict(zip(needs.compiler, own, strict=True))
        for path, digest in needs.tools.items():
            if files.digest(tools[path]) != digest:
                raise UsageError(f"its {path} is missing, or differs from this build's")
        return tools
