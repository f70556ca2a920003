"""A worker process: runs stages until its coordinator goes away."""

import contextlib
import functools
import gc
import os
import queue
import sys
import threading
import time
from typing import IO

from msgspec import ValidationError
from msgspec.msgpack import Decoder, decode, encode
from msgspec.structs import replace

from shaderbuild import allocator, disk, localcode, messages
from shaderbuild.api import Diagnostic, Request, Result
from shaderbuild.errors import UsageError
from shaderbuild.facts import Facts
from shaderbuild.files import Files, Reader, SentFiles, resolve
from shaderbuild.messages import Call, Read, Recipe, Reply, Setup
from shaderbuild.store import Store

NOT_SENT = "file-not-sent"


def main() -> None:
    calls, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What a stage or its child reads or prints must not touch the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    allocator.spare_children()
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(calls, inbox), daemon=True).start()
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    _preload(inbox)
    setup = decode(inbox.get(), type=Setup)
    sys.path[:] = setup.import_path
    trail = open(setup.trail, "wb", buffering=0) if setup.trail else None  # noqa: SIM115
    localcode.load(setup.local_plugins)
    files, store, epoch = Files(setup.root), Store(setup.cache), -1
    for function in setup.preload:
        with contextlib.suppress(Exception):  # its action will say what is wrong
            resolve(function)
    decoder = Decoder(Call)
    while True:
        call = decoder.decode(inbox.get())
        if call.epoch != epoch:
            epoch = call.epoch
            files.forget()
            with contextlib.suppress(OSError):  # the folder may have been replaced, or be gone
                os.chdir(setup.root)
        reply = _run(call, files, store, trail, replies)
        if inbox.empty():
            store.flush()  # after the reply, we may be stopped
        try:
            messages.send(replies, reply)
        except OSError:
            os._exit(0)


def _preload(inbox: "queue.SimpleQueue[bytes]") -> None:
    """A spare uses its wait to import the stages that nearly every build runs."""
    if inbox.empty():
        from shaderbuild import libraries

        for _, module in sorted(libraries.entry_points("shaderbuild.preload").items()):
            with contextlib.suppress(Exception):  # an action will say what is wrong
                if inbox.empty():
                    resolve(module)


def _listen(calls: IO[bytes], inbox: "queue.SimpleQueue[bytes]") -> None:
    while message := messages.receive(calls):
        inbox.put(message)
    # The pipe closes however the coordinator ends, and this runs even while a compiler hangs.
    os._exit(0)


@functools.lru_cache(256)
def _recipe(packed: bytes) -> tuple[Recipe, bytes]:
    recipe = decode(packed, type=Recipe)
    return recipe, disk.digest(encode((recipe.function, recipe.code, recipe.tools)))


def _run(call: Call, files: Files, store: Store, trail: IO[bytes] | None, pipe: IO[bytes]) -> Reply:
    def so_far(found: list[Diagnostic]) -> None:
        messages.send(pipe, Reply(Result(diagnostics=found), interim=True))

    recipe, scope = _recipe(call.recipe)
    sent = None if call.files is None else SentFiles(call.files)
    reader = Reader(sent or files, trail)
    inputs = call.inputs[0] if call.inputs else {}
    request = Request(
        recipe.params, inputs, call.inputs, [*call.tools], reader, Facts(store, scope), so_far
    )
    stage = f"stage `{recipe.name}` ({recipe.function})"
    started, start = time.time(), time.perf_counter()
    try:
        result = _checked(resolve(recipe.function)(request), stage)
    except UsageError as error:
        result = failure("stage-error", str(error))
    except OSError as error:
        if os.name == "nt" and str(error).startswith("exception: "):
            # There ctypes catches a native crash, after which the library is in no state to go on.
            os._exit(1)
        result = failure("stage-error", f"{stage}: {error}")
    except Exception:
        import traceback

        trace = traceback.format_exc().rstrip()
        result = failure("stage-error", f"{stage} raised\n{trace}")
    if sent and sent.lacked:
        result = failure(NOT_SENT, "the stage asked for a file that was not sent with it")
    reads = [Read(*key, *digests) for key, digests in reader.reads.items()]
    return Reply(result, reads, time.perf_counter() - start, started, os.getpid())


def _checked(result: object, stage: str) -> Result:
    if not isinstance(result, Result):
        raise UsageError(f"{stage} must return a Result, not {result!r}")
    try:
        emptied = {name: data[:0] for name, data in result.products.items()}  # they may be large
        decode(encode(replace(result, products=emptied)), type=Result)
    except (TypeError, ValueError, LookupError, AttributeError, ValidationError) as error:
        raise UsageError(f"{stage} gave a malformed Result: {error}") from None
    return result


def failure(code: str, message: str, help: str | None = None) -> Result:
    """An action that ended badly, perhaps by chance, so that it is not stored."""
    return Result(diagnostics=[Diagnostic(code, "error", message, help=help)], volatile=True)
