"""What a build prints, and the files that it writes beside its outputs for other tools."""

import os

import msgspec
from msgspec import Struct

from shaderbuild import disk
from shaderbuild.commands import printing
from shaderbuild.disk import Known
from shaderbuild.session import Session
from shaderbuild.summary import Summary


class Reports(Struct, frozen=True):
    json: bool = False
    style: str = "gcc"
    slowest: int = 0
    idle_axes: bool = False
    sarif: str | None = None
    depfile: str | None = None
    depfile_target: str | None = None
    outputs: str | None = None
    profile: str | None = None

    def extended(self, summary: Summary, session: Session) -> Summary:
        if not (self.slowest or self.idle_axes):
            return summary
        from shaderbuild import costs

        artifacts, records = session.graph.selected, session.state.records
        return msgspec.structs.replace(
            summary,
            slowest=costs.slowest(artifacts, records, self.slowest) if self.slowest else None,
            idle_axes=costs.idle_axes(artifacts, records) if self.idle_axes else None,
        )

    def texts(self, summary: Summary, root: str) -> printing.Texts:
        return printing.report(summary, root, self.json, self.style)

    def write_sarif(self, summary: Summary, root: str) -> Known:
        if not self.sarif:
            return {}
        from shaderbuild import sarif

        return write(self.sarif, sarif.log(summary.diagnostics, root))

    def write_files(self, summary: Summary, session: Session) -> Known:
        """Gives their digests: a build is no no-op unless they are still as written."""
        written = self.write_sarif(summary, session.project.root)
        if self.depfile or self.outputs:
            from shaderbuild import depfile

            if self.outputs:
                written |= write(self.outputs, depfile.declared_outputs(session.graph))
            if self.depfile:
                target = self.depfile_target or session.index_path
                written |= write(self.depfile, depfile.rule(target, depfile.inputs(session)))
        return written


def write(path: str, data: bytes) -> Known:
    """A file that is already so keeps its time."""
    path = os.path.abspath(path)
    if disk.content(path) != data:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(data)
    return {path: (None, disk.digest(data))}
