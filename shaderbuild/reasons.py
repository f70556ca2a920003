"""Why an artifact was rebuilt: the differences between the descriptions that its keys hash."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.msgpack import decode

from shaderbuild.actions import SHAPE, Outcome
from shaderbuild.api import Artifact
from shaderbuild.messages import Recipe
from shaderbuild.ordering import GIVEN
from shaderbuild.session import Session
from shaderbuild.state import keys


class _Run(NamedTuple):
    recipe: Recipe
    outcome: Outcome
    ran: bool  # rather than came from the store


class Reasons:
    def __init__(self, session: Session) -> None:
        self._session, self._store = session, session.store

    def of(self, artifact: Artifact) -> Iterator[str]:
        record = self._session.state.records[artifact.path]
        if not record.previous:
            yield "it had not been built here before"
            return
        before, now = self._runs(record.previous, 0), self._runs(record.trace, record.ran)
        for name, run in now.items():
            old = before.get(name)
            if old and old.outcome.key == run.outcome.key:
                verdict = "ran again, as the cache had lost it" if run.ran else "up to date"
                yield f"{name}: {verdict}"
                continue
            verdict = "ran" if run.ran else "came from the cache"
            if old and old.outcome.products == run.outcome.products:
                verdict += ", with the same result"
            yield f"{name}: {verdict}"
            for cause in self._causes(old, run) if old else ["it had no result last time"]:
                yield f"  {cause}"
        if len(now) < len(keys(record.trace)):
            yield "a stage's result is not in the cache: it crashed, was evicted or is never stored"

    def _runs(self, trace: bytes, ran: int) -> dict[str, _Run]:
        runs = {}
        for index, key in enumerate(keys(trace)):
            outcome = self._session.cache.outcome(key)
            if outcome and (packed := self._store.get(outcome.description.recipe)):
                recipe = decode(packed, type=Recipe)
                runs[recipe.name] = _Run(recipe, outcome, bool(ran >> index & 1))
        return runs

    def _causes(self, old: _Run, new: _Run) -> Iterator[str]:
        if old.recipe.tools != new.recipe.tools:
            yield "the compiler changed"
        for name in _differing(old.recipe.code, new.recipe.code):
            yield f"the code of {name} changed"
        yield from _changes("option", old.recipe.params, new.recipe.params)
        before, now = old.outcome.description.inputs[0], new.outcome.description.inputs[0]
        for name in _differing(before, now):
            if name in GIVEN:
                yield from _changes(name.removesuffix("s"), before.get(name), now.get(name))
            else:
                yield from self._product(name, before.get(name, b""), now.get(name, b""))
        before, now = self._reads(old.outcome), self._reads(new.outcome)
        for path in _differing(before, now):
            if path in before and path in now:
                verb = "changed" if before[path] else "appeared"
                yield f"{path} {verb if now[path] else 'was removed'}"

    def _product(self, name: str, old: bytes, new: bytes) -> list[str]:
        before, now = self._store.get(old), self._store.get(new)
        plugins = self._session.project.plugins
        told = (
            plugins.collect("explain", product=name, old=before, new=now) if before and now else []
        )
        return told or [f"`{name}` changed"]

    def _reads(self, outcome: Outcome) -> dict[str, bytes]:
        if not outcome.reads:
            return {}
        shape, state = self._store.get(outcome.reads.shape), self._store.get(outcome.reads.state)
        if not (shape and state):
            return {}
        return dict(zip((path for path, _ in SHAPE.decode(shape)), decode(state), strict=True))


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in old | new if old.get(key) != new.get(key)]


def _changes(what: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in _differing(old, new):
            yield from _changes(f"{what} {key}", old.get(key), new.get(key))
    elif isinstance(old, list) and isinstance(new, list) and old != new:
        gone = [str(item) for item in old if item not in new]
        come = [str(item) for item in new if item not in old]
        parts = [
            f"{v} {' '.join(items)}" for v, items in (("lost", gone), ("gained", come)) if items
        ]
        yield f"{what} {' and '.join(parts) or 'changed order'}"
    elif old != new:
        old, new = ("unset" if value is None else value for value in (old, new))
        yield f"{what} went from {old} to {new}"
