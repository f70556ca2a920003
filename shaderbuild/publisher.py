"""Hands finished artifacts and groups to the output folder, and reports what cannot be written."""

from collections.abc import Callable

from shaderbuild import index
from shaderbuild.api import Diagnostic, Group
from shaderbuild.graph import Graph, Node, name_of
from shaderbuild.index import Published
from shaderbuild.outputs import Outputs
from shaderbuild.state import Record


class Publisher:
    def __init__(
        self,
        graph: Graph,
        outputs: Outputs,
        findings: dict[Node, tuple[Diagnostic, ...]],
        lost: Callable[[Node], None],
    ) -> None:
        """It adds to `findings`, and tells `lost` of a node whose products the store lacks."""
        self._graph, self._outputs, self._findings, self._lost = graph, outputs, findings, lost
        self.unwritten = False  # an output could not be written in this round
        self.on_publish: Callable[[Node, Published | None, Published], None] | None = None
        self._up_to_date: dict[str, Node] = {}  # by name; other entries are from earlier builds
        self._clashes: list[tuple[Node, Diagnostic]] = []

    def publish(self, node: Node, record: Record | None) -> None:
        name, outputs = name_of(node), self._outputs
        old = outputs.published.get(name)
        self._up_to_date.pop(name, None)
        try:
            if record is None or record.failed:
                outputs.keep_last_good(name)
            elif item := self._published(node, record):
                before = len(outputs.changed)
                if not outputs.publish(name, item):
                    return self._lost(node)
                self._up_to_date[name] = node
                if self.on_publish and (item != old or len(outputs.changed) > before):
                    self.on_publish(node, old, item)
        except (OSError, ValueError) as error:
            failure = Diagnostic("output-error", "error", f"cannot write the output: {error}")
            self.unwritten |= isinstance(error, OSError)
            self._findings[node] = (*self._findings.get(node, ()), failure)

    def settle_shared_paths(self, records: dict[str, Record]) -> None:
        """Only when all is built: until then, one that shares a path may still have old bytes."""
        for node, clash in self._clashes:
            if rest := tuple(each for each in self._findings.pop(node, ()) if each != clash):
                self._findings[node] = rest
        self._clashes = []
        for path, wanted in self._outputs.contenders().items():
            names = sorted(name for name in wanted if name in self._up_to_date)
            if rival := next((name for name in names if wanted[name] != wanted[names[0]]), None):
                node, clash = self._up_to_date[rival], _clash(path, names[0], rival)
                self._clashes.append((node, clash))
                self._findings[node] = (*self._findings.get(node, ()), clash)
                continue
            if names:  # the last to write it may have failed, or moved elsewhere
                self.publish(self._up_to_date[names[0]], records.get(names[0]))
            self._outputs.contested.discard(path)

    def _published(self, node: Node, record: Record) -> Published | None:
        products, templates = record.made()
        templates |= self._graph.outputs(node)
        if isinstance(node, Group):
            return index.of_group(name_of(node), products, templates)
        return index.of_artifact(node, products, templates)


def _clash(path: str, *names: str) -> Diagnostic:
    both = " and ".join(name.removeprefix(".") for name in names)
    return Diagnostic(
        "output-error",
        "error",
        f"{both} publish different bytes at {path}",
        help="give each its own path, as with `{digest}`",
    )
