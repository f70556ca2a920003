"""Takes artifacts through their stages and groups, and releases those that pass."""

from collections.abc import Generator, Iterable, Iterator
from typing import Any

from msgspec.msgpack import encode

from shaderbuild import disk
from shaderbuild.actions import Action, Outcome
from shaderbuild.api import Artifact, Diagnostic, Group, Stage
from shaderbuild.graph import Graph, Node, Step, name_of
from shaderbuild.options import judge
from shaderbuild.ordering import GIVEN, is_maker
from shaderbuild.outputs import Outputs
from shaderbuild.pool import blame
from shaderbuild.publisher import Publisher
from shaderbuild.scheduler import Job, Lost, Scheduler, Steps
from shaderbuild.state import Record, State

# Without a binary there is nothing to publish, however mildly that is put.
_FIXED_SEVERITY = ("compile-error", "compiler-crash", "stage-error")
_MOST_RETRIES = 3


class Builder:
    def __init__(self, graph: Graph, state: State, scheduler: Scheduler, outputs: Outputs) -> None:
        self.graph, self._state, self._records = graph, state, state.records
        self._scheduler = scheduler
        self.pending: dict[Node, Job | None] = {}  # a group has no job while it waits for members
        self.findings: dict[Node, tuple[Diagnostic, ...]] = {}
        self.compiled: set[Artifact] = set()
        self.rebuilt: dict[Node, None] = {}
        self.publisher = Publisher(graph, outputs, self.findings, self._remake)
        self._partial: dict[Node, Record] = {}  # of the jobs that are under way
        self._unbuilt: dict[Node, int] = {}  # how many members and gates a group still waits for
        self._retries: dict[Node, int] = {}

    def submit(self, nodes: Iterable[Node], first: bool = False, careful: bool = False) -> None:
        """Bring these up to date, dropping any work on them that is under way.

        `first` puts them ahead of other work. `careful` trusts no record, and no stored outcome
        that has lost a product.
        """
        stale: list[Artifact] = []
        fresh: list[Artifact] = []
        groups: dict[Group, None] = {}
        for node in nodes:
            if isinstance(node, Group):
                groups[node] = None
                continue
            groups.update(dict.fromkeys(self.graph.groups_of.get(node, ())))
            record = self._records.get(node.path)
            if not careful and self._holds(record, self._plan(node)):
                fresh.append(node)
            else:
                stale.append(node)
            self._reset(node)
        groups.update({late: None for gate in groups for late in self.graph.behind.get(gate, ())})
        for group in groups:
            self._reset(group)
        for group in groups:
            awaited = (*group.members, *self.graph.gates.get(group, ()))
            self._unbuilt[group] = sum([node in self.pending for node in awaited])
        idle = [group for group in groups if not self._unbuilt[group]]
        if not first:
            stale.sort(key=self._expected_seconds, reverse=True)
        for artifact in reversed(stale) if first else stale:
            self._start(artifact, self._build(artifact), first, careful)
        for artifact in fresh:
            self._finish(artifact)
        for group in idle:
            self._check(group)

    def hurry(self, artifacts: Iterable[Artifact]) -> None:
        for job in reversed([self.pending.get(artifact) for artifact in artifacts]):
            if job:
                self._scheduler.add(job, first=True)

    def outdated(self) -> list[Node]:
        """Those under way that have read a file which has changed since."""
        current = self._scheduler.cache.current
        return [
            node for node, record in self._partial.items() if not all(map(current, record.reads))
        ]

    def cancel(self) -> None:
        for job in filter(None, self.pending.values()):
            job.cancelled = True
        self.pending.clear()
        self._partial.clear()

    def current(self, node: Node) -> bool:
        """Whether its record still holds for the files as they are now."""
        record = self._records.get(name_of(node))
        return record is None or (bool(record.plan) and self._holds(record, record.plan))

    def begin_round(self) -> None:
        self.compiled, self.rebuilt, self._retries = set(), {}, {}
        self.publisher.unwritten = False

    def _reset(self, node: Node) -> None:
        if job := self.pending.get(node):
            job.cancelled = True
        self.pending[node] = None
        self._partial.pop(node, None)

    def _start(self, node: Node, steps: Steps, first: bool, careful: bool = False) -> None:
        timed = name_of(node) in self._records
        job = self.pending[node] = Job(self._retrying(node, steps), careful, timed)
        self._scheduler.add(job, first)

    def _retrying(self, node: Node, steps: Steps) -> Steps:
        try:
            yield from steps
        except Lost:
            self._remake(node)
        else:
            self._finish(node)

    def _remake(self, node: Node) -> None:
        """The store has lost a product, by eviction or damage."""
        self._retries[node] = self._retries.get(node, 0) + 1
        if self._retries[node] <= _MOST_RETRIES:
            self._records.pop(name_of(node), None)
            self.submit(
                node.members if isinstance(node, Group) else [node], first=True, careful=True
            )
            return
        lost = Diagnostic("stage-error", "error", "the cache keeps losing results: raise its size")
        self._records[name_of(node)] = Record(b"", diagnostics=(lost,), failed=True)
        self.pending[node] = None
        self._finish(node)

    def _expected_seconds(self, artifact: Artifact) -> float:
        # Coarse, so that small shaders keep the manifest's order, and with it their warm headers.
        record = self._records.get(artifact.path)
        return round(record.seconds, 1) if record else 0

    def _plan(self, artifact: Artifact) -> bytes:
        chain = self.graph.chains[artifact.shader]
        given = (artifact.source, chain.defines, artifact.defines, artifact.undefined)
        return disk.digest(encode((chain.digest, given)))

    def _holds(self, record: Record | None, plan: bytes) -> bool:
        if record is None or record.plan != plan:
            return False
        return all(map(self._scheduler.cache.current, record.reads))

    def _build(self, artifact: Artifact) -> Steps:
        record = self._new_record(artifact, self._plan(artifact))
        products = self.graph.given(artifact)
        for step in self.graph.chains[artifact.shader].steps:
            stage = step.stage
            if is_maker(stage) and stage.makes[0] in products:
                continue
            if all(name in products for name in stage.needs):
                inputs = [{name: products[name] for name in stage.needs}]
                outcome, ran = yield from self._run(step, inputs, record, artifact)
                products.update(outcome.products)
                if ran and stage.compiles and outcome.products:
                    self.compiled.add(artifact)
                if record.failed:
                    break
        if not record.failed and "binary" not in products:
            record.failed = True
            record.diagnostics += (Diagnostic("stage-error", "error", "no stage made a binary"),)
        self._records[artifact.path] = record

    def _check(self, group: Group) -> None:
        """Run a group, whose members are all built."""
        records = [self._records[member.path] for member in group.members]
        needs, name = group.stage.needs, name_of(group)
        made = set(needs).difference(GIVEN)
        verdicts = (self._records.get(name_of(gate)) for gate in self.graph.gates.get(group, ()))
        stopped = any(verdict and verdict.failed for verdict in verdicts)
        if stopped or any(r.failed or not made <= r.products.keys() for r in records):
            self._records.pop(name, None)
            return self._finish(group)
        inputs = []
        for member, record in zip(group.members, records, strict=True):
            have = record.products
            if len(made) < len(needs):
                have = have | self.graph.given(member)
            inputs.append({need: have[need] for need in (*needs, *group.wants) if need in have})
        step = self.graph.step(group.stage)
        plan = disk.digest(encode((step.digest, inputs, _severities(group))))
        if self._holds(self._records.get(name), plan):
            return self._finish(group)
        steps = self._run_group(group, step, inputs, plan)
        self._start(group, steps, first=group.gate, careful=group in self._retries)

    def _run_group(self, group: Group, step: Step, inputs: list[Any], plan: bytes) -> Steps:
        record = self._new_record(group, plan)
        yield from self._run(step, inputs, record, group)
        self._records[name_of(group)] = record

    def _new_record(self, node: Node, plan: bytes) -> Record:
        old = self._records.get(name_of(node))
        self.rebuilt[node] = None
        record = Record(plan, previous=old.trace if old else b"", build=self._state.build)
        self._partial[node] = record
        return record

    def _run(
        self, step: Step, inputs: list[dict[str, Any]], record: Record, node: Node
    ) -> Generator[Action, tuple[Outcome, bool], tuple[Outcome, bool]]:
        outcome, ran = yield Action(step, inputs)
        record.add(outcome, ran)
        for found in _judged(outcome.diagnostics, step.stage, node):
            record.diagnostics += (found,)
            record.failed |= found.severity == "error"
        return outcome, ran

    def _finish(self, node: Node) -> None:
        if node not in self.pending or self._unbuilt.get(node):
            return
        del self.pending[node]
        self._partial.pop(node, None)
        record = self._records.get(name_of(node))
        self.findings.pop(node, None)
        if record and record.diagnostics:
            self.findings[node] = record.diagnostics
        if isinstance(node, Group):
            self.publisher.publish(node, record)
            waiting = self.graph.behind.get(node, ())
            freed = node.members if node.gate else ()
        else:
            waiting = self.graph.groups_of.get(node, ())
            freed = [node]
        ready = []
        for group in waiting:
            self._unbuilt[group] -= 1
            if not self._unbuilt[group]:
                ready.append(group)
        for artifact in freed:
            self._release(artifact)
        for group in ready:
            # Publishing may have found a product lost, and so submitted the group again.
            if group in self.pending and not self.pending[group] and not self._unbuilt[group]:
                self._check(group)
        if not self.pending:
            self.publisher.settle_shared_paths(self._records)

    def _release(self, artifact: Artifact) -> None:
        """Publish it, if nothing that could stop that is still under way."""
        if artifact in self.pending:
            return
        record: Record | None = self._records[artifact.path]
        for group in self.graph.groups_of.get(artifact, ()):
            if group.gate:
                if group in self.pending:
                    return
                if (verdict := self._records.get(name_of(group))) and verdict.failed:
                    record = None
        self.publisher.publish(artifact, record)


def _severities(node: Node) -> dict[str, str]:
    artifact = node if isinstance(node, Artifact) else node.members[0]
    return artifact.shader.options["severity"]  # type: ignore[no-any-return]


def _judged(diagnostics: list[Diagnostic], stage: Stage, node: Node) -> Iterator[Diagnostic]:
    """With the manifest's severities. Stored ones lack them, so a change to them reruns nothing."""
    for found in diagnostics:
        if found.code == "compiler-crash" and (isinstance(node, Group) or not stage.tools):
            yield blame(found, stage.name)
        elif found.code in _FIXED_SEVERITY:
            yield found
        else:
            yield from judge([found], _severities(node))
