"""Runs a case with a recorder, and gathers its events into steps: one for each visit to a line."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from shaderbuild_frontend_hlsl import messages
from shaderbuild_gpusim import compare
from shaderbuild_gpusim.api import Result
from shaderbuild_gpusim.cases import outputs
from shaderbuild_trace import locate, twin
from shaderbuild_trace.choice import Choice, Invocation
from shaderbuild_trace.probes import Place
from shaderbuild_trace.recorder import Event, Recorder
from shaderbuild_trace.subject import Chain, Subject, Untraceable
from shaderbuild_trace.values import Change

_ULPS = 4
_OTHERS = 8


class Shown(Struct, omit_defaults=True):
    name: str
    kind: str
    value: bool | int | float | str | None
    text: str


class Step(Struct):
    file: str
    line: int
    source: str
    instructions: tuple[int, int]  # the first, and the last that assigns
    lanes: tuple[int, ...]
    values: list[Shown]


class Trace(Struct):
    target: str
    stage: str
    invocation: str
    description: str
    wave_size: int
    steps: list[Step]
    omitted: int
    notes: list[str]


class Followed(NamedTuple):
    recorder: Recorder
    result: Result
    events: list[Event]


def follow(
    subject: Subject,
    chain: Chain,
    invocation: Invocation,
    wave_size: int | None,
    names: bool = True,
) -> Followed:
    """Without `names` it runs the binary that ships, and sees only what reaches resources."""
    shipped = next(each for each in chain if each.reflection.stage == invocation.stage)
    shader = twin.unoptimised(subject, shipped) if names else shipped
    recorder = Recorder(shader, invocation, subject.case.attributes)
    result = subject.run(
        [shader if each is shipped else each for each in chain], wave_size, recorder
    )
    recorder.settle()
    if names:
        path = functools.cache(
            functools.partial(messages.real_path, subject.compilation(shipped)[0])
        )
        events = [
            each._replace(place=Place(path(each.place.file), each.place.line))
            for each in recorder.events
            if each.place
        ]
    else:
        sites = subject.sites(shipped, (each.ordinal for each in recorder.events))
        events = [each._replace(place=Place(*sites[each.ordinal][1:3])) for each in recorder.events]
    return Followed(recorder, result, events)


def trace(subject: Subject, chain: Chain, choice: Choice) -> Trace:
    wanted, wave_size = locate.staged(chain, choice.invocation), subject.wave_size(choice.wave_size)
    usual = subject.run(chain, wave_size, locator := locate.Locator(wanted))
    if not locator.found and usual.finished:
        raise locate.missing(subject, chain, wanted)
    if not locator.found:
        raise Untraceable(f"the run stopped before that invocation: {usual.findings[0].message}")
    *others, invocation = locator.found
    recorder, result, events = follow(subject, chain, invocation, wave_size)
    notes = [f"the run stopped: {each.message}" for each in result.findings if not result.finished]
    notes += [f"also shaded: {each}" for each in others[-_OTHERS:]]
    notes += [
        f"the case has no attribute `{name}`, which only dead code reads: here it is 0"
        for name in sorted(recorder.lacking)
    ]
    if result.finished and usual.finished:
        notes += [
            f"the binary that ships leaves other values in `{name}` than this unoptimised one"
            for name in _differing(result, usual)
        ]
    steps: list[Step] = []
    omitted = 0
    last: Event | None = None
    for event in events:
        place = event.place
        assert place
        continues = last is not None and _continues(last, event)
        last = event if choice.shows(*place, event.ordinal) else None
        if not last:
            continue
        if not continues and len(steps) == choice.limit:
            omitted += 1
        elif not continues:
            span = (event.ordinal, event.ordinal)
            steps.append(Step(*place, subject.text(*place), span, event.lanes, []))
        if not omitted:
            steps[-1].instructions = (steps[-1].instructions[0], event.ordinal)
            steps[-1].values += map(shown, event.changes)
    about = (invocation.stage, str(invocation), recorder.description, recorder.wave_size)
    return Trace(chain[0].reflection.target, *about, steps, omitted, notes)


def _continues(last: Event, event: Event) -> bool:
    """Going backwards within a line is the next round of a loop."""
    return (event.place, event.lanes) == (last.place, last.lanes) and event.ordinal >= last.ordinal


def shown(change: Change) -> Shown:
    value = change.value
    if isinstance(value, np.floating):
        value = float(str(value)) if np.isfinite(value) else str(value)  # JSON has no NaN
    elif isinstance(value, np.generic):
        value = value.item()
    return Shown(change.name, change.kind, value, "" if value is None else str(change))


def _differing(left: Result, right: Result) -> Iterable[str]:
    for name in sorted(left.resources.keys() & right.resources.keys()):
        for a, b in zip(left.memories(name), right.memories(name), strict=True):
            if a and b and a.writable:
                (x,), (y,) = outputs.columns(a), outputs.columns(b)
                if (
                    x.values.shape != y.values.shape
                    or not compare.close(x.values, y.values, _ULPS).all()
                ):
                    yield a.name
