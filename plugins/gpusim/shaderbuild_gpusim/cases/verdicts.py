"""How a case went in a build, and the files that it leaves for its author."""

import os
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
import tomli_w
from msgspec import Struct
from msgspec.structs import replace

from shaderbuild.api import Artifact
from shaderbuild.graph import name_of
from shaderbuild.project import Project
from shaderbuild.session import Session
from shaderbuild.summary import Finding, merge
from shaderbuild_gpusim.cases import pictures, plan
from shaderbuild_gpusim.cases.schema import Pictures


class Verdict(Struct):
    file: str
    name: str
    variant: str
    targets: list[str]
    status: str  # passed, failed or skipped
    seconds: float
    diagnostics: list[Finding]
    reproduction: str | None = None
    pictures: list[str] = []
    ray_log: str | None = None

    def title(self) -> str:
        return self.name + f" [{self.variant}]" * bool(self.variant)


def verdict_of(session: Session, run: plan.Run) -> Verdict:
    group, found = run.group, session.builder.findings
    record = session.state.records.get(name_of(group))
    # Without a record, a member did not build, and its errors are the reason.
    nodes = [group] if record else group.members
    findings = strict(merge({node: found.get(node, ()) for node in nodes}, session.graph))
    status = "skipped" if any(each.code == "needs-case" for each in findings) else "passed"
    if not record or any(each.severity == "error" for each in findings):
        status = "failed"
    targets = list(dict.fromkeys(member.shader.target for member in group.members))
    seconds = round(record.seconds, 3) if record else 0
    verdict = Verdict(run.file, run.name, run.variant, targets, status, seconds, findings)
    verdict.pictures = pictures.write(session.project, run, failed_images(session, run))
    if run.name == "auto" and group.name.startswith("auto/"):
        cases = session.store.get(record.products.get("cases", b"")) if record else None
        verdict.reproduction = _write_cases(session.project, group.members[0], cases)
    if record and "rays" in record.products:
        log = session.store.get(record.products["rays"])
        verdict.ray_log = _write_ray_log(session.project, verdict, log or b"")
    return verdict


def _write_ray_log(project: Project, verdict: Verdict, log: bytes) -> str:
    title = f"{verdict.file}: {verdict.title()}"
    # The hash keeps apart titles that differ only in what a file's name cannot hold.
    words = "-".join(re.findall(r"[A-Za-z0-9]+", verdict.title()))[:60]
    path = Path(project.out, "rays", f"{words}.{zlib.crc32(title.encode()):08x}.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(log)
    return project.path(str(path), "`out`")


def _write_cases(project: Project, artifact: Artifact, packed: bytes | None) -> str | None:
    """Beside the other outputs, where the search for cases does not look."""
    name = Path(artifact.path.removeprefix(f"{artifact.shader.target}/")).with_suffix(".test.toml")
    path = Path(project.out, "auto", name)
    if not packed:
        path.unlink(missing_ok=True)
        return None
    source = Path(os.path.relpath(project.files.full(artifact.source), path.parent)).as_posix()
    cases = [case | {"source": source} for case in msgspec.msgpack.decode(packed)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(tomli_w.dumps({"case": cases}).encode())
    return project.path(str(path), "`out`")


def failed_images(session: Session, run: plan.Run) -> dict[str, list[Pictures]]:
    record = session.state.records.get(name_of(run.group))
    digest = record.products.get("pictures") if record else None
    return pictures.unpack(session.store.get(digest) if digest else None)


def strict(findings: Sequence[Finding]) -> list[Finding]:
    """A case that could not be simulated has not passed."""
    return [replace(f, severity="error") if f.code == "unsupported" else f for f in findings]
