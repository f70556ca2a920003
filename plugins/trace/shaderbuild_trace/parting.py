"""For a `target-mismatch`: the first line at which one thread's values differ between targets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from shaderbuild.errors import UsageError
from shaderbuild_gpusim import binding, compare
from shaderbuild_gpusim.cases import outputs, run
from shaderbuild_gpusim.events import Access, Observer
from shaderbuild_gpusim.storage import Image
from shaderbuild_trace import follow
from shaderbuild_trace.choice import Choice, Thread
from shaderbuild_trace.recorder import Event
from shaderbuild_trace.subject import Subject, Untraceable
from shaderbuild_trace.values import Change

# Rounding grows along a calculation. A parting is a difference that it does not explain.
_RELATIVE = {2: 1e-2, 4: 1e-4, 8: 1e-12}


class Parting(Struct):
    file: str | None
    line: int | None
    source: str
    name: str
    values: dict[str, follow.Shown | None]  # by target; None where it makes no such write
    optimised: bool  # seen only in the binaries that ship


class Comparison(Struct):
    mismatches: list[str]
    thread: Thread | None = None
    wave_size: int | None = None
    parting: Parting | None = None
    notes: list[str] = []


class _Seen(NamedTuple):
    order: int
    event: Event
    change: Change


def comparison(subject: Subject, choice: Choice) -> Comparison:
    if len(subject.shaders) != 2:
        raise UsageError("--compare needs a case that is built for both dxil and spirv")
    seen = [
        each
        for each in run.run_case(subject.case, subject.shaders, subject.read, in_source=bool)
        if each.finding.code == "target-mismatch"
        and (not choice.wave_size or each.wave_size in (None, choice.wave_size))
    ]
    wave_size = subject.wave_size(choice.wave_size or (seen[0].wave_size if seen else None))
    messages = [each.finding.message for each in seen if each.wave_size in (None, wave_size)]
    thread = choice.thread or _culprit(subject, wave_size, messages)
    found = Comparison(messages, thread, wave_size)
    if thread is None:
        found.notes += ["no thread's write explains it: name one with --thread"] * bool(messages)
        return found
    for names in (True, False):
        try:
            sides = [follow.follow(subject, s, thread, wave_size, names) for s in subject.shaders]
        except Untraceable as error:
            found.notes.append(str(error))
            continue
        if difference := _first([side.events for side in sides]):
            found.parting = _parting(subject, difference, optimised=not names)
            break
    return found


def _parting(subject: Subject, pair: Sequence[_Seen | None], optimised: bool) -> Parting:
    known = [each for each in pair if each]
    place = next((s.event.place for s in known if s.event.place and s.event.place.line), None)
    values = {
        str(shader.reflection.target): each and follow.shown(each.change)
        for shader, each in zip(subject.shaders, pair, strict=True)
    }
    file, line = place or (None, None)
    source = subject.text(*place) if place else ""
    return Parting(file, line, source, known[0].change.name, values, optimised)


def _first(sides: Sequence[list[Event]]) -> tuple[_Seen | None, _Seen | None] | None:
    """Each target's debug info has gaps of its own, so only what both assign is compared."""
    left, right = map(_histories, sides)
    differences = []
    for key in left.keys() & right.keys():
        ours, theirs = left[key], right[key]
        copies = [len({id(each.event.origin) for each in side}) for side in (ours, theirs)]
        if len(ours) == len(theirs) or copies[0] == copies[1]:
            pairs = zip(ours, theirs, strict=False)
            differences += [(a, b) for a, b in pairs if _differ(a.change, b.change)][:1]
    if differences:
        return min(differences, key=lambda pair: pair[0].order)
    # Unlike an assignment, a write to a resource is never missing from a trace.
    for own, other in ((left, right), (right, left)):
        alone = [own[key][0] for key in own.keys() - other.keys()]
        if writes := [each for each in alone if each.change.kind == "write"]:
            write = min(writes, key=lambda each: each.order)
            return (write, None) if own is left else (None, write)
    return None


def _histories(events: list[Event]) -> dict[object, list[_Seen]]:
    found = defaultdict(list)
    changes = ((event, change) for event in events for change in event.changes)
    for order, (event, change) in enumerate(changes):
        # The targets may blame different lines of a statement for a write.
        place = None if change.kind == "write" else event.place
        found[place, change.kind, change.name].append(_Seen(order, event, change))
    return dict(found.items())


def _differ(left: Change, right: Change) -> bool:
    a, b = left.value, right.value
    if not isinstance(a, np.generic) or not isinstance(b, np.generic):
        return bool(a != b)
    if a.dtype.kind == b.dtype.kind == "f":
        tolerance = _RELATIVE[min(a.itemsize, b.itemsize)]
        return not np.isclose(a, b, tolerance, 0, equal_nan=True)
    # A raw buffer's word has whichever type each compiler chose to load it as.
    return a.tobytes() != b.tobytes() if a.itemsize == b.itemsize else bool(a != b)


def _culprit(subject: Subject, wave_size: int | None, messages: Sequence[str]) -> Thread | None:
    """The last thread to write the element on which the targets are furthest apart."""
    if not messages:
        return None
    for name, rows, row in _furthest(subject, wave_size, messages):
        for shader in subject.shaders:
            subject.run(shader, wave_size, writer := _Writer(name, rows, row))
            if writer.thread:
                return writer.thread
    return None


def _furthest(
    subject: Subject, wave_size: int | None, messages: Sequence[str]
) -> Iterator[tuple[str, int, int]]:
    """For each memory that differs: its name, how many elements it has, and one of them."""
    results = [subject.run(shader, wave_size) for shader in subject.shaders]
    layouts = [binding.interface(shader.reflection) for shader in subject.shaders]
    for name in sorted(results[0].resources.keys() & results[1].resources.keys()):
        for a, b in zip(*(result.memories(name) for result in results), strict=False):
            if not a or not b or not any(each.startswith(f"{a.label} ") for each in messages):
                continue
            left = outputs.columns(a, layouts[0].get(name))
            right = outputs.columns(b, layouts[1].get(name))
            if [each.values.shape for each in left] != [each.values.shape for each in right]:
                left, right = outputs.columns(a), outputs.columns(b)
            apart = [
                compare.distance(x.values, y.values.view(x.values.dtype)).max(axis=1).astype(float)
                for x, y in zip(left, right, strict=True)
            ]
            yield a.name, len(apart[0]), int(np.max(apart, axis=0).argmax())


class _Writer(Observer):
    def __init__(self, name: str, rows: int, row: int) -> None:
        self._name, self._rows, self._row = name, rows, row
        self.thread: Thread | None = None

    def access(self, access: Access) -> None:
        memory, frame = access.memory, access.frame
        if access.kind == "load" or memory.name != self._name or memory.space != "resource":
            return
        size = memory.texel_size if isinstance(memory, Image) else memory.size // self._rows
        start, position = self._row * size, frame.spread(access.position)
        hits = np.flatnonzero((position < start + size) & (position + access.size > start))
        if len(hits):
            ids = (frame.spread(frame.pick(frame.batch.input("thread_id", n))) for n in range(3))
            x, y, z = (int(each[hits[-1]]) for each in ids)
            self.thread = x, y, z
