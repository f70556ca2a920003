"""Runs jobs: generators that yield actions and are sent their outcomes.

An action whose outcome is stored never runs, and equal actions run once.
"""

import functools
import heapq
import itertools
from collections import deque
from collections.abc import Callable, Generator
from typing import Any

from shaderbuild.actions import Action, Cache, Outcome
from shaderbuild.helpers import Helper
from shaderbuild.messages import Call, Reply
from shaderbuild.pool import PATROL_SECONDS, Pool, Worker

_RERUNS = 3  # of an action whose worker is killed, or whose files change under it
_QUEUED_PER_WORKER = 3  # so that a worker does not wait for us between small actions
_HITS_PER_TURN = 200
# The last jobs start together, so that a long compile among them is not left to run alone.
_LAST_JOBS_PER_WORKER = 64
_LONG_BYTES = 4000  # of a compile's input
_BY_SIZE = 1 << 62  # ranks after every job's

Steps = Generator[Action, tuple[Outcome, bool], None]
"""The bool says that the action ran for this job."""


class Lost(Exception):
    """Thrown into a job when the store no longer has an input of its action."""


class Job:
    __slots__ = ("cancelled", "careful", "rank", "started", "steps", "task", "timed")

    def __init__(self, steps: Steps, careful: bool = False, timed: bool = False) -> None:
        self.steps = steps
        self.timed = timed  # it was added in order of the time that it is known to take
        self.careful = careful  # accept a stored outcome only with all its products
        self.rank = 0  # the lowest goes first; below zero it is urgent
        self.cancelled = self.started = False
        self.task: _Task | None = None


class _Task:
    __slots__ = ("action", "given", "jobs", "long", "runs")

    def __init__(self, action: Action) -> None:
        self.action = action
        self.jobs: list[Job] = []
        self.runs = 0
        self.given = self.long = False

    def unwanted(self) -> bool:
        return all(job.cancelled for job in self.jobs)


class Scheduler:
    def __init__(self, cache: Cache, workers: int) -> None:
        self.cache = cache
        self.on_run: Callable[[Action, Reply, Outcome], None] | None = None
        self.pool: Pool[_Task] = Pool(workers, self._done)
        # Jobs start only as workers need them, which bounds memory and keeps results flowing.
        self._waiting: deque[Job] = deque()
        self._tasks: dict[bytes, _Task] = {}
        self._ready: list[tuple[int, int, _Task]] = []
        self._count = itertools.count(1)
        self.helpers: list[Helper] = []
        self._lent: set[_Task] = set()

    def use(self, helpers: list[Helper]) -> None:
        """In place of the helpers so far. Cancel every job first."""
        for helper in self.helpers:
            helper.close()
        for task in self._lent:
            del self._tasks[task.action.key]
        self._lent.clear()
        self.helpers = sorted(helpers, key=lambda helper: helper.runs_actions)

    def under_way(self, action: Action) -> bool:
        return action.key in self._tasks

    def add(self, job: Job, first: bool = False) -> None:
        """Adding a job again, as `first`, hurries it."""
        if first:
            job.rank = -next(self._count)
            self._waiting.appendleft(job)
            if job.task:
                self._queue(job.task, job)
        else:
            job.rank = next(self._count)
            self._waiting.append(job)

    def warm(self, action: Action) -> None:
        """Run an action in every worker, only for what that leaves loaded."""
        if (inputs := self.cache.inputs(action)) is not None:
            for worker in self.pool.everyone():
                self._give(worker, _Task(action), inputs)

    def turn(self) -> None:
        """Start what can start, then wait a little for replies."""
        for _ in range(_HITS_PER_TURN):
            if not self._hungry():
                break
            if not (job := self._waiting.popleft()).started:
                job.started = True
                self._advance(job, None)
        for helper in self.helpers:
            helper.poll()
        self._dispatch()
        if self.pool.busy() or self._lent:
            self.pool.wait(0 if self._hungry() else PATROL_SECONDS)

    def drop_unwanted(self) -> None:
        self.pool.abandon(lambda task: bool(task.jobs) and task.unwanted())

    def _hungry(self) -> bool:
        """Whether the next job should start."""
        if not self._waiting or self._waiting[0].rank < 0:
            return bool(self._waiting)
        last = len(self._waiting) <= self.pool.size * _LAST_JOBS_PER_WORKER
        return (last or not self._plenty()) and not any(helper.full() for helper in self.helpers)

    def _plenty(self) -> bool:
        return len(self._ready) >= self.pool.size * _QUEUED_PER_WORKER

    def _advance(self, job: Job, answer: tuple[Outcome, bool] | Lost | None) -> None:
        job.task = None
        if job.cancelled:
            return
        try:
            if isinstance(answer, Lost):
                action = job.steps.throw(answer)
            else:
                action = job.steps.send(answer) if answer else next(job.steps)
            while action.key not in self._tasks and (outcome := self.cache.find(action)):
                if job.careful and not self.cache.whole(outcome):
                    break
                action = job.steps.send((outcome, False))
        except StopIteration:
            return
        task = self._tasks.get(action.key) or self._tasks.setdefault(action.key, _Task(action))
        task.jobs.append(job)
        job.task = task
        if len(task.jobs) > 1 or not self._lend(task, 0):
            self._queue(task, job)

    def _lend(self, task: _Task, first: int) -> bool:
        """Offer it to the helpers, from number `first` on."""
        for number, helper in enumerate(self.helpers[first:], first):
            if helper.take(task.action, functools.partial(self._answered, task, number)):
                task.given = True
                self._lent.add(task)
                return True
        return False

    def _answered(self, task: _Task, number: int, reply: Reply | None) -> None:
        self._lent.remove(task)
        if reply or not self._lend(task, number + 1):
            self._done(task, reply, self.helpers[number].runs_actions)

    def _queue(self, task: _Task, job: Job) -> None:
        # An urgent job queues a known task a second time. `_dispatch` skips what is left over.
        if (rank := job.rank) > 0 and len(task.jobs) > 1:
            return
        if rank > 0 and task.action.step.stage.compiles and not self._waiting:
            size = self.cache.input_bytes(task.action)
            task.long = size > _LONG_BYTES
            rank = rank if job.timed else _BY_SIZE - size
        heapq.heappush(self._ready, (rank, next(self._count), task))

    def _dispatch(self) -> None:
        while self._ready:
            task = self._ready[0][2]
            if task.given or self._tasks.get(task.action.key) is not task:
                heapq.heappop(self._ready)
                continue
            if task.unwanted():
                del self._tasks[task.action.key]
                continue
            # Near the end, and for urgent work, nothing queues behind what may be a long compile.
            plenty = (self._waiting or self._plenty()) and self._ready[0][0] > 0
            worker = self.pool.free(_QUEUED_PER_WORKER if plenty else 1)
            if worker is None:
                return
            inputs = self.cache.inputs(task.action)
            if inputs is None:
                del self._tasks[task.action.key]
                for job in task.jobs:
                    self._advance(job, Lost())
                continue
            self._give(worker, task, inputs)

    def _give(self, worker: Worker[_Task], task: _Task, inputs: list[dict[str, Any]]) -> None:
        task.given = True
        step = task.action.step
        call = Call(step.recipe, step.stage.tools, inputs, self.cache.files.epoch)
        self.pool.give(worker, task, call, task.long)

    def _done(self, task: _Task, reply: Reply | None, ran: bool = True) -> None:
        if not task.jobs:
            return  # it ran only to warm a worker
        task.given = False
        if reply is not None:
            task.runs += 1
        if reply is None or (
            (reply.killed or not self.cache.agrees(reply.reads)) and task.runs < _RERUNS
        ):
            rank = min(job.rank for job in task.jobs)
            heapq.heappush(self._ready, (rank, next(self._count), task))
            return
        del self._tasks[task.action.key]
        outcome = self.cache.keep(task.action, reply)
        for helper in self.helpers:
            helper.ran(task.action, reply, outcome)
        if self.on_run and ran:
            self.on_run(task.action, reply, outcome)
        for index, job in enumerate([job for job in task.jobs if not job.cancelled]):
            self._advance(job, (outcome, ran and index == 0))
