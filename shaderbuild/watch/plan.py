"""One reading of the manifest under watch: what outdates it, and what work a change calls for."""

import os
import sys
from collections.abc import Callable, Sequence

from shaderbuild.actions import Action
from shaderbuild.api import Artifact
from shaderbuild.graph import Node
from shaderbuild.ordering import GIVEN
from shaderbuild.session import Session
from shaderbuild.watch.changes import Changes
from shaderbuild.watch.dependents import Dependents

Drawn = Callable[[Artifact], bool]


class Plan:
    def __init__(self, session: Session, changes: Changes) -> None:
        """`session` has just planned, so its files have seen only what planning needs."""
        self.session, self._changes = session, changes
        self.dependents = Dependents(session)
        self._keys = set(session.files.seen)
        records = session.state.records
        self._interfaces = {name: r.products.get("interface") for name, r in records.items()}
        changes.installed = {key for key in self._keys if self._is_installed(key)}
        changes.follow_globs(session.project.globbed)
        changes.follow(self._keys)

    def outdated_by(self, changed: set[str]) -> bool:
        keys = changed & self._keys
        if any(os.path.isabs(key) or not key.endswith("/") for key in keys):
            return True
        if not keys:
            return False
        project, files = self.session.project, self.session.files
        before = set(files.seen)
        moved = any(project.glob(pattern) != found for pattern, found in [*project.globbed.items()])
        self._keys |= files.seen.keys() - before
        self._changes.follow(self._keys)
        return moved

    def affected_by(self, changed: set[str]) -> list[Node]:
        builder = self.session.builder
        self.dependents.add(node for node in builder.rebuilt if node not in builder.pending)
        return [*self.dependents.of(changed), *builder.outdated()]

    def hurry(self, nodes: Sequence[Node], edited: set[str], drawn: Drawn | None) -> None:
        """Of these, put what was saved first, and then what an engine is drawing."""
        artifacts = [node for node in nodes if isinstance(node, Artifact)]
        saved = [artifact for artifact in artifacts if artifact.source in edited]
        drawn = drawn or (lambda artifact: False)
        # The last to be hurried goes first.
        for some in ([*filter(drawn, artifacts)], saved, [*filter(drawn, saved)]):
            self.session.builder.hurry(self._with_checks(some))

    def interface_changed(self, artifact: Artifact) -> bool:
        """Since this was last asked."""
        interface = self.session.state.records[artifact.path].products.get("interface")
        changed = self._interfaces.get(artifact.path) != interface
        self._interfaces[artifact.path] = interface
        return changed

    def warm(self) -> None:
        """Load the compiler and the headers before the first save needs them."""
        graph = self.session.graph
        for artifact in {item.shader.target: item for item in graph.selected[:16]}.values():
            step = graph.chains[artifact.shader].steps[0]
            if set(step.stage.needs) <= set(GIVEN) and not step.stage.compiles:
                given = graph.given(artifact)
                inputs = {name: given[name] for name in step.stage.needs}
                self.session.scheduler.warm(Action(step, [inputs]))

    def _with_checks(self, artifacts: list[Artifact]) -> list[Artifact]:
        """With those that they wait for before they are published."""
        groups_of = self.session.graph.groups_of
        gates = dict.fromkeys(g for each in artifacts for g in groups_of.get(each, ()) if g.gate)
        return [*dict.fromkeys([*artifacts, *(m for gate in gates for m in gate.members)])]

    def _is_installed(self, key: str) -> bool:
        """Python's own folders, and where a tool was looked for in vain."""
        session = self.session
        ours = key in session.graph.tools or key in session.project.plugins.local
        if ours or not os.path.isabs(key):
            return False
        return not session.files.exists(key) or any(key.startswith(p) for p in sys.path if p)
