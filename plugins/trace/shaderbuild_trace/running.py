"""Runs stages over a case's binaries as a build would: in workers, and not again if stored."""

from collections.abc import Sequence
from typing import Any

from shaderbuild.actions import Action, Outcome
from shaderbuild.api import Stage
from shaderbuild.errors import UsageError
from shaderbuild.graph import Node
from shaderbuild.ordering import GIVEN
from shaderbuild.rendering import render
from shaderbuild.scheduler import Job, Lost, Steps
from shaderbuild.session import Session
from shaderbuild.summary import merge
from shaderbuild_gpusim.cases import plan
from shaderbuild_trace.subject import Untraceable

_LOST = "the cache keeps losing results: raise its size"


class Runner:
    def __init__(self, session: Session, chosen: plan.Run, module: str) -> None:
        """`module` holds the stages' functions."""
        self._session, self._group, self._module = session, chosen.group, module
        self._inputs = _members_of(session, chosen)
        self.stages = list(dict.fromkeys(each.shader.stage for each in chosen.group.members))
        self.targets = list(dict.fromkeys(each.shader.target for each in chosen.group.members))
        session.scheduler.use([])  # the build is over, and with it the shared cache's part

    def run(
        self,
        function: str,
        options: dict[str, Any],
        targets: Sequence[Sequence[str]],
        unoptimised: Sequence[str] = (),
    ) -> list[bytes]:
        """A function of the module, once for each list of targets.

        The shaders of the `unoptimised` stages get their twins first.
        """
        members, params = self._group.members, self._group.stage.params
        wanted = [n for n, each in enumerate(members) if each.shader.stage in unoptimised]
        twins = self._all(
            [
                self._action("unoptimised", params["compilations"][n], [self._source(n)])
                for n in wanted
            ]
        )
        for number, made in zip(wanted, twins, strict=True):
            self._inputs[number] |= made
        actions = []
        for own in targets:
            numbers = [n for n, each in enumerate(members) if each.shader.target in own]
            compiled = {"compilations": [params["compilations"][n] for n in numbers]}
            inputs = [self._inputs[n] for n in numbers]
            actions.append(self._action(function, params | compiled | options, inputs))
        return [_answer(made) for made in self._all(actions)]

    def _source(self, number: int) -> dict[str, Any]:
        return {name: self._inputs[number][name] for name in ("source", "defines")}

    def _action(self, function: str, params: Any, inputs: list[dict[str, Any]]) -> Action:
        stage = Stage(
            function, f"{self._module}:{function}", params=params, tools=self._group.stage.tools
        )
        add = self._session.store.add
        stored = [{k: v if k in GIVEN else add(v) for k, v in each.items()} for each in inputs]
        return Action(self._session.graph.step(stage), stored)

    def _all(self, actions: Sequence[Action]) -> list[dict[str, bytes]]:
        """Each one's products. One that crashes gives a `refusal`."""
        done: dict[Action, dict[str, bytes]] = {}

        def steps(action: Action) -> Steps:
            try:
                outcome, _ = yield action
            except Lost:
                raise Untraceable(_LOST) from None
            done[action] = self._products(outcome)

        for action in actions:
            self._session.scheduler.add(Job(steps(action), careful=True))
        while len(done) < len(actions):
            self._session.turn()
        return [done[action] for action in actions]

    def _products(self, outcome: Outcome) -> dict[str, bytes]:
        for each in outcome.diagnostics:
            return {"refusal": ": ".join(filter(None, (each.message, each.help))).encode()}
        found = {name: self._session.store.get(key) for name, key in outcome.products.items()}
        if None in found.values():
            raise Untraceable(_LOST)
        return {name: data or b"" for name, data in found.items()}


def _members_of(session: Session, chosen: plan.Run) -> list[dict[str, Any]]:
    """As a stage over the run's members gets them, in a session that has built them."""
    found = []
    for member in chosen.group.members:
        made = {name: session.product(member, name) for name in ("binary", "reflection")}
        if not made["binary"]:
            findings = session.builder.findings.items()
            own: dict[Node, Any] = {node: each for node, each in findings if node is member}
            shown = [render(each, session.project.root) for each in merge(own, session.graph)]
            raise Untraceable("\n".join([f"{member.source} does not build", *shown]))
        found.append(session.graph.given(member) | {k: v for k, v in made.items() if v})
    return found


def _answer(made: dict[str, bytes]) -> bytes:
    if "usage" in made:
        raise UsageError(made["usage"].decode())
    if "refusal" in made:
        raise Untraceable(made["refusal"].decode())
    return made["answer"]
