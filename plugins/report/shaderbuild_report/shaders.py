"""Each shader's variants: their sizes, their duplicates and their interfaces."""

from collections import defaultdict

import msgspec
from msgspec import Struct

from shaderbuild.api import Artifact
from shaderbuild.session import Session
from shaderbuild_reflect.model import Reflection
from shaderbuild_report.interfaces import Interfaces


class Binary(Struct, array_like=True):
    origin: str  # compiled, cached, up to date or failed
    size: int | None = None
    same: int | None = None  # a number that equal binaries share


class Variant(Struct, array_like=True):
    label: str
    binaries: list[Binary | None]  # by target
    interface: int


def gather(session: Session) -> dict[str, object]:
    artifacts = session.graph.selected
    origins = {artifact: _origin(session, artifact) for artifact in artifacts}
    targets = sorted({artifact.shader.target for artifact in artifacts})
    grouped: dict[tuple[str, ...], dict[str, dict[str, Artifact]]] = defaultdict(dict)
    for artifact in artifacts:
        variants = grouped[artifact.source, artifact.shader.entry, artifact.shader.stage]
        label = artifact.label()
        if artifact.shader.target in variants.get(label, ()):
            label = f"{label} ({artifact.path})"  # another [[shader]] with the same defines
        variants.setdefault(label, {})[artifact.shader.target] = artifact
    sizes: dict[bytes, tuple[int, int]] = {}
    reflections: dict[bytes, Reflection] = {}
    interfaces = Interfaces()

    def look(artifact: Artifact | None) -> tuple[Binary | None, Reflection | None]:
        if not artifact or origins[artifact] == "failed":
            return Binary("failed") if artifact else None, None
        digests = session.state.records[artifact.path].products
        if digests["binary"] not in sizes:
            sizes[digests["binary"]] = len(session.product(artifact, "binary") or b""), len(sizes)
        digest = digests.get("reflection", b"")
        if digest not in reflections and (text := session.product(artifact, "reflection")):
            reflections[digest] = msgspec.json.decode(text, type=Reflection)
        return Binary(origins[artifact], *sizes[digests["binary"]]), reflections.get(digest)

    listed = []
    for (source, entry, stage), variants in sorted(grouped.items()):
        rows = []
        for label, by_target in variants.items():
            binaries, found = zip(*(look(by_target.get(each)) for each in targets), strict=True)
            rows.append(Variant(label, list(binaries), interfaces.number(found)))
        listed.append({"source": source, "entry": entry, "stage": stage, "variants": rows})
    return {"targets": targets, "shaders": listed, **interfaces.tables()}


def _origin(session: Session, artifact: Artifact) -> str:
    record = session.state.records.get(artifact.path)
    if not record or "binary" not in record.products:
        return "failed"
    if artifact in session.builder.compiled:
        return "compiled"
    return "cached" if record.build == session.state.build else "up to date"
