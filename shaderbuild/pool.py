"""Worker processes, started as they are needed, and replaced when they crash, hang or swell."""

import contextlib
import os
import queue
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from shaderbuild import disk, messages, processes
from shaderbuild.api import Diagnostic, Result
from shaderbuild.files import names
from shaderbuild.messages import Call, Reply, Setup
from shaderbuild.worker import failure

T = TypeVar("T")
PATROL_SECONDS = 0.2
_KILLED = (-9, -15)
_USUAL_CAUSES = "look for an include cycle or a huge unrolled loop, or "
_REPLY = msgspec.msgpack.Decoder(Reply)


class Worker(Generic[T]):
    def __init__(self, inbox: "queue.SimpleQueue[tuple[Worker[T], bytes | None] | None]") -> None:
        self.process = processes.take()
        self.tasks: deque[T] = deque()  # the first is running
        self.long = False  # the last is, so nothing should wait behind it
        self.since = 0.0
        self.verdict: Result | None = None  # why we killed it
        self.so_far: list[Diagnostic] = []  # what the running action had found
        self.trail = ""
        self._inbox = inbox
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message: Call | Setup) -> None:
        assert self.process.stdin
        # A dead worker is dealt with when its other pipe closes.
        with contextlib.suppress(OSError):
            messages.send(self.process.stdin, message)

    def stop(self) -> int:
        """Gives its exit status."""
        assert self.process.stdin
        self.process.kill()
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        return self.process.wait()

    def memory(self) -> int:
        import psutil

        try:
            # On Windows a virtual environment's python.exe runs the real one as its child.
            process = psutil.Process(self.process.pid)
            family = [process, *(process.children() if os.name == "nt" else ())]
            return sum(member.memory_info().rss for member in family)
        except psutil.Error:
            return 0

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as pipe:
            while message := messages.receive(pipe):
                self._inbox.put((self, message))
        self._inbox.put((self, None))


class Pool(Generic[T]):
    """Runs calls. A task is whatever the caller wants back with the reply."""

    def __init__(self, size: int, done: Callable[[T, Reply | None], None]) -> None:
        """`done` gets None for a task that never started and should be given again."""
        self.size = size
        self.timeout = self.memory_limit = float("inf")
        self.trails = False  # learn what a crashed action had read
        self._done = done
        self._setup: Setup | None = None
        self._workers: list[Worker[T]] = []
        self._inbox: queue.SimpleQueue[tuple[Worker[T], bytes | None] | None] = queue.SimpleQueue()
        self._patrolled = 0.0

    def reset(self, setup: Setup) -> None:
        """Start afresh, as workers hold on to code and tools."""
        self.close()
        self._setup = setup

    def free(self, depth: int) -> Worker[T] | None:
        """A worker with fewer than `depth` tasks, none of them long."""
        able = [worker for worker in self._workers if not (worker.tasks and worker.long)]
        best = min(able, key=lambda worker: len(worker.tasks), default=None)
        if (best is None or best.tasks) and len(self._workers) < self.size:
            best = self._start()
        return best if best and len(best.tasks) < depth else None

    def everyone(self) -> list[Worker[T]]:
        """Start all the workers."""
        while len(self._workers) < self.size:
            self._start()
        return list(self._workers)

    def _start(self) -> Worker[T]:
        assert self._setup
        self._workers.append(worker := Worker(self._inbox))
        if self.trails:
            import tempfile

            handle, worker.trail = tempfile.mkstemp(prefix="shaderbuild-")
            os.close(handle)
        worker.send(msgspec.structs.replace(self._setup, trail=worker.trail))
        return worker

    def give(self, worker: Worker[T], task: T, call: Call, long: bool) -> None:
        if not worker.tasks:
            worker.since = time.monotonic()
        worker.tasks.append(task)
        worker.long = long
        worker.send(call)

    def cold(self) -> bool:
        return len(self._workers) < self.size

    def busy(self) -> bool:
        return any(worker.tasks for worker in self._workers)

    def wake(self) -> None:
        """End `wait` early. Any thread may call it."""
        self._inbox.put(None)

    def wait(self, timeout: float | None) -> None:
        """Hand on the replies that have come, waiting for the first."""
        with contextlib.suppress(queue.Empty):
            event = self._inbox.get(timeout=timeout)
            while True:
                if event and event[0] in self._workers:
                    self._receive(*event)
                event = self._inbox.get_nowait()
        if time.monotonic() - self._patrolled > PATROL_SECONDS:
            self._patrol()

    def abandon(self, unwanted: Callable[[T], bool]) -> None:
        """Stop workers that have spent longer on an unwanted task than a new one takes to start."""
        for worker in list(self._workers):
            old = time.monotonic() - worker.since > PATROL_SECONDS
            if worker.tasks and old and unwanted(worker.tasks[0]):
                self._retire(worker)

    def close(self) -> None:
        for worker in self._workers:
            worker.process.kill()  # so that they end side by side
        for worker in list(self._workers):
            self._retire(worker)

    def _retire(self, worker: Worker[T]) -> None:
        self._workers.remove(worker)
        worker.stop()
        with contextlib.suppress(OSError):
            os.remove(worker.trail)
        for task in worker.tasks:
            self._done(task, None)

    def _receive(self, worker: Worker[T], message: bytes | None) -> None:
        if message is not None:
            if (reply := _REPLY.decode(message)).interim:
                worker.so_far = reply.result.diagnostics
            elif not worker.verdict:
                worker.since, worker.so_far = time.monotonic(), []
                self._done(worker.tasks.popleft(), reply)
            return
        # A missing reply is a crash whatever the status: a stack overflow on Windows gives 0.
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.process.wait(1)
        if worker.tasks:
            status = worker.stop()
            crash = failure("compiler-crash", f"the compiler crashed ({_cause(status)})")
            killed = status in _KILLED and not worker.verdict
            trail = names(disk.content(worker.trail))
            reply = Reply(worker.verdict or crash, killed=killed, trail=trail)
            reply.result.diagnostics += worker.so_far
            self._done(worker.tasks.popleft(), reply)
        self._retire(worker)

    def _patrol(self) -> None:
        now = self._patrolled = time.monotonic()
        for worker in self._workers:
            if not worker.tasks or worker.verdict or now - worker.since < PATROL_SECONDS:
                continue
            if now - worker.since > self.timeout:
                cause, key = f"ran for more than {self.timeout:g} s", "timeout"
            elif worker.memory() > self.memory_limit * 2**20:
                cause, key = f"used more than {self.memory_limit:g} MiB", "memory_limit"
            else:
                continue
            worker.verdict = failure(
                "compiler-crash",
                f"the compiler {cause} and was stopped",
                f"{_USUAL_CAUSES}raise `{key}` in [project]",
            )
            worker.stop()


def blame(crash: Diagnostic, stage: str) -> Diagnostic:
    """Reworded for a stage that is no compiler."""
    message = crash.message.replace("the compiler", f"stage `{stage}`")
    fix = crash.help and crash.help.removeprefix(_USUAL_CAUSES)
    return msgspec.structs.replace(crash, message=message, help=fix)


def _cause(status: int) -> str:
    return signal.strsignal(-status) or "a signal" if status < 0 else f"exit status {status:#x}"
