"""From a changed file to the artifacts and groups that read it, without going through all."""

from collections.abc import Iterable

from shaderbuild.actions import Shape
from shaderbuild.graph import Node, name_of
from shaderbuild.session import Session


class Dependents:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._readers: dict[bytes, dict[Node, None]] = {}  # by shape
        self._shapes: dict[str, list[bytes]] = {}  # by path
        self.add([*session.graph.selected, *session.graph.groups])

    def add(self, nodes: Iterable[Node]) -> None:
        records, shapes = self._session.state.records, self._session.cache.shapes
        for node in nodes:
            if (record := records.get(name_of(node))) is None:
                continue
            for reads in record.reads:
                if reads.shape not in self._readers:
                    self._readers[reads.shape] = {}
                    self._index(reads.shape, shapes.get(reads.shape, []))
                self._readers[reads.shape][node] = None

    def of(self, paths: Iterable[str]) -> list[Node]:
        shapes = dict.fromkeys(shape for path in paths for shape in self._shapes.get(path, ()))
        nodes = dict.fromkeys(node for shape in shapes for node in self._readers[shape])
        current = self._session.builder.current
        return [node for node in nodes if not current(node)]

    def _index(self, digest: bytes, shape: Shape) -> None:
        for path in {path for path, _ in shape}:
            self._shapes.setdefault(path, []).append(digest)
