"""Runs stages outside a build, in a worker that may crash, hang or swell."""

from shaderbuild.messages import Call, Reply, Setup
from shaderbuild.pool import PATROL_SECONDS, Pool


class Isolated:
    """One worker, which stays warm between calls and is replaced when it dies."""

    def __init__(self, setup: Setup, timeout: float, memory_limit: float) -> None:
        self._replies: list[Reply | None] = []
        self._pool: Pool[None] = Pool(1, lambda _, reply: self._replies.append(reply))
        self._pool.timeout, self._pool.memory_limit = timeout, memory_limit
        self._pool.reset(setup)

    def cold(self) -> bool:
        """Whether the next call starts a new worker."""
        self._pool.wait(0)  # notices one that died while idle
        return self._pool.cold()

    def run(self, call: Call) -> Reply:
        self._pool.give(self._pool.everyone()[0], None, call, long=True)
        while not self._replies:
            self._pool.wait(PATROL_SECONDS)
        reply = self._replies.pop()
        assert reply  # None is for a call that queued behind another
        return reply

    def close(self) -> None:
        self._pool.close()
