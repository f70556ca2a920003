"""A project, its store, workers and output folder, open for one build or for many."""

import os
import time
from collections.abc import Callable
from types import TracebackType

from shaderbuild import disk, state
from shaderbuild.actions import Cache
from shaderbuild.api import Artifact
from shaderbuild.builder import Builder
from shaderbuild.errors import UsageError
from shaderbuild.files import Files
from shaderbuild.graph import Graph, Node, name_of
from shaderbuild.messages import Setup
from shaderbuild.options import judge
from shaderbuild.outputs import Outputs
from shaderbuild.processes import cores
from shaderbuild.project import MANIFEST, Project, Settings
from shaderbuild.scheduler import Scheduler
from shaderbuild.store import Store, size_cap
from shaderbuild.summary import Summary, general, merge

_FLUSH_SECONDS = 2  # what a kill can cost

Progress = Callable[[int, int], None]
"""Told how many jobs are done, of how many."""


class Session:
    def __init__(
        self,
        folder: str | os.PathLike[str] | Files,
        settings: Settings | None = None,
        *,
        lasting: bool = False,
    ) -> None:
        """A `lasting` session expects many builds, and has its workers load their code ahead."""
        self.lasting = lasting
        self.settings = settings or Settings()
        self._cap = size_cap()
        self.files = folder if isinstance(folder, Files) else Files(os.path.realpath(folder))
        self.project = Project(self.files, self.settings)
        # Made before any glob lists the folder that holds it.
        try:
            os.makedirs(self.project.out, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            raise UsageError(
                f"{MANIFEST}: `out` needs a folder at {self.project.out}, not a file"
            ) from None
        self.index_path = os.path.join(self.project.out, self.settings.index)
        self.store = Store(disk.cache_folder())
        self.state = state.load(self.store, self.files.root, self.index_path)
        self.files.known = self.state.sources = self.state.sources | self.files.known
        self.cache = Cache(self.store, self.files, self.state.shapes)
        self.scheduler = Scheduler(self.cache, self.settings.jobs or cores())
        self.scheduler.pool.trails = lasting
        self.outputs = Outputs(
            self.project.out, self.settings.index, self.files.root, self.store, self.state
        )
        self.on_wait: Callable[[], None] = lambda: None
        self._workers_hold: list[bytes] = []
        self._hampered = False  # a helper has warned, and should get another try
        self._flushed = time.monotonic()
        self._plan()
        if self.state.code == self._code():
            self.files.views.update(((view, raw), seen) for view, raw, seen in self.state.views)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self.close()

    def build(self, progress: Progress | None = None) -> Summary:
        """Bring every selected artifact up to date."""
        self.begin()
        try:
            self.submit_all()
            total = len(self.builder.pending)
            while self.builder.pending:
                self.turn()
                if progress:
                    progress(total - len(self.builder.pending), total)
        except KeyboardInterrupt:
            self.builder.cancel()
            self.release()  # not `end`, in which a helper may wait for its uploads
            raise
        return self.end()

    def product(self, artifact: Artifact, name: str) -> bytes | None:
        """A product of an artifact that has just been built."""
        record = self.state.records.get(artifact.path)
        if not record or name not in record.products:
            return None
        if self.store.get(record.products[name]) is None:
            self.begin()
            self.builder.submit([artifact], careful=True)
            while self.builder.pending:
                self.turn()
            self.end()
        return self.store.get(self.state.records[artifact.path].products.get(name, b""))

    def replan(self) -> bool:
        """Read the manifest again. False if it now needs another session, for another folder."""
        self.builder.cancel()
        self.files.forget()
        project = Project(self.files, self.settings)
        if project.out != self.project.out:
            return False
        self.project = project
        self._plan()
        return True

    def commit(self) -> None:
        self.outputs.commit(self._artifact_names, self._group_names)

    def release(self) -> None:
        """Write the index, and let other builds in."""
        try:
            if self.outputs.locked:
                self.commit()
        finally:
            self.outputs.unlock()

    def begin(self) -> bool:
        """Start a round of work. True if something else has written to the output folder."""
        self.state.build += 1
        self.builder.begin_round()
        self.outputs.changed = {}
        return self.outputs.lock(self.on_wait)

    def submit_all(self) -> None:
        names = {*self._artifact_names, *self._group_names}
        self.outputs.retain(names)
        self.outputs.stale_index = True
        for name in self.state.records.keys() - names:
            del self.state.records[name]
        self.builder.submit(self.graph.selected)

    def turn(self) -> None:
        self.scheduler.turn()
        if time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self._flushed = time.monotonic()
            self.store.flush()

    def end(self) -> Summary:
        self.release()
        self.store.flush()  # workers look for this round's products in the next
        warnings = [each for helper in self.scheduler.helpers for each in helper.finish()]
        self._hampered = bool(warnings)
        warnings = judge(warnings, self.project.options["severity"])
        return Summary(
            artifacts=len(self.graph.selected),
            compiled=len(self.builder.compiled),
            changed=sorted(self.outputs.changed),
            diagnostics=[*map(general, warnings), *merge(self.builder.findings, self.graph)],
        )

    def save(self) -> bool:
        """Store what this session knows. True if all of it still holds."""
        held = self.files.settle() & self.outputs.files.settle()
        now = self.state
        used = {reads.shape for record in now.records.values() for reads in record.reads}
        for shape in now.shapes.keys() - used:
            del now.shapes[shape]
        live = {digest for _, digest in self.files.known.values()}
        self.files.views = {key: seen for key, seen in self.files.views.items() if key[1] in live}
        now.views = [(*key, seen) for key, seen in self.files.views.items()]
        now.code = self._code()
        state.save(self.store, self.files.root, self.index_path, now)
        self.store.flush()
        self.store.evict(self._cap)
        return held

    def current(self) -> bool:
        """Whether building again would do nothing, were the files as we last saw them."""
        nodes: list[Node] = [*self.graph.selected, *self.graph.groups]
        return not (self.files.changed or self._hampered) and all(map(self.builder.current, nodes))

    def partly_read(self) -> dict[str, dict[str, bytes]]:
        """The files that matter only through views, with each view's digest."""
        found: dict[str, dict[str, bytes]] = {}
        whole = set(self._planned_from)
        for path, view in {read for shape in self.state.shapes.values() for read in shape}:
            # Reading a file again now could stamp a save that was never built.
            _, raw = self.files.seen.get(path, (None, b""))
            if digest := self.files.views.get((view, raw)):
                found.setdefault(path, {})[view] = digest
            else:
                whole.add(path)
        return {path: views for path, views in found.items() if path not in whole}

    def close(self) -> None:
        self.builder.cancel()
        self.scheduler.use([])
        self.scheduler.pool.close()
        self.outputs.unlock()
        self.store.flush()
        self.store.close()

    def _code(self) -> bytes:
        return disk.digest(b"".join(self._workers_hold))

    def _plan(self) -> None:
        project, pool = self.project, self.scheduler.pool
        self.graph = graph = Graph(project)
        self.builder = Builder(graph, self.state, self.scheduler, self.outputs)
        self._artifact_names = [artifact.path for artifact in graph.artifacts]
        self._group_names = [name_of(group) for group in graph.all_groups]
        pool.timeout = project.options["timeout"]
        pool.memory_limit = project.options["memory_limit"]
        hold = [self.files.digest(path) for path in sorted(graph.tools | graph.code.paths)]
        if hold != self._workers_hold:
            self._workers_hold = hold
            preload = graph.functions() if self.lasting else []
            pool.reset(Setup(project.root, self.store.folder, project.plugins.local, preload))
            self.files.views.clear()
        self.scheduler.use(project.plugins.collect("helpers", session=self))
        self._planned_from = set(self.files.examined)
