"""Runs a shader on made-up inputs, and keeps the findings that do not depend on them.

Nothing says which inputs are valid. So one group runs, on inputs from all zeros to all bits, and a
finding counts only if no input decides the addresses involved and every input that reaches the
instruction shows it. Buffer sizes are inputs too: running past a buffer never counts.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import filterfalse
from typing import NamedTuple

from msgspec.structs import replace

from shaderbuild_gpusim import binding, fields
from shaderbuild_gpusim.api import Shader
from shaderbuild_gpusim.cases import made_up
from shaderbuild_gpusim.cases.influence import Influence
from shaderbuild_gpusim.cases.rounds import Seen
from shaderbuild_gpusim.cases.run import interfaces, run_case, unsupported_in
from shaderbuild_gpusim.cases.schema import Case
from shaderbuild_gpusim.events import Observer
from shaderbuild_gpusim.ir import Block, Instruction, Program
from shaderbuild_gpusim.rewrite import Rewriter
from shaderbuild_reflect.model import HEAPS

# A count of 0 or 1 leaves no second thread to race with.
_BUSY = ("medium values", "large values", "any values")


class _Coverage(Rewriter, Observer):
    def __init__(self) -> None:
        self.ordinals: set[int | None] = set()

    def instrument(self, program: Program) -> Program:
        return self.rewrite(program)

    def leave(self, block: Block) -> None:
        ordinals = {block.ordinal, *(each.ordinal for each in block.instructions)}
        probe = Instruction(
            "probe", (), (), lambda _: self.ordinals.update(ordinals), block.ordinal
        )
        block.instructions.insert(0, probe)


class _Trial(NamedTuple):
    case: Case
    seen: dict[object, Seen]
    coverage: dict[str, _Coverage]


def explore(base: Case, shaders: Sequence[Shader]) -> list[tuple[Case, list[Seen]]]:
    """The inputs that show something, each with what it is the first to show."""
    if len(shaders) > 1 and len(plain := [*filterfalse(_shares_bindings, shaders)]) == 1:
        shaders, base = plain, replace(base, targets=[plain[0].reflection.target])
    if refused := list(unsupported_in(shaders, {})):
        return [(replace(base, name="auto"), refused)]
    trials = {name: _trial(case, shaders) for name, case in made_up.cases(base, shaders).items()}
    inputs: dict[str, Influence] = {each.reflection.target: Influence(each) for each in shaders}
    comparable = HEAPS.keys().isdisjoint(interfaces(shaders)) and _same_layouts(shaders)
    shown, reported = [], set[object]()
    for trial in trials.values():
        kept = []
        for key, seen in trial.seen.items():
            if seen.target is None:
                key = seen.finding.message.partition(" differs ")[0].partition(" is ")[0]
                holds = comparable
            else:
                holds = inputs[seen.target].spares(seen.finding) and _recurs(key, seen, trials)
            if holds and key not in reported:
                reported.add(key)
                kept.append(inputs[seen.target].weighed(seen) if seen.target else seen)
        case = trial.case
        if any(seen.finding.code == "step-limit" for seen in kept):
            # The loop may only be long, so give it the usual limit.
            case = replace(case, max_steps=None)
            endless = [
                s for s in _trial(case, shaders).seen.values() if s.finding.code == "step-limit"
            ]
            kept = [seen for seen in kept if seen.finding.code != "step-limit"] + endless
        if kept:
            shown.append((case, kept))
    return shown


def _shares_bindings(shader: Shader) -> bool:
    """As bindless arrays of several types do in Vulkan. Each would need other descriptors."""
    arrays = [each for each in shader.reflection.resources if each.is_array]
    return len({binding.slot_of(each, shader.reflection.target) for each in arrays}) < len(arrays)


def _trial(case: Case, shaders: Sequence[Shader]) -> _Trial:
    coverage: dict[str, _Coverage] = defaultdict(_Coverage)
    found = run_case(case, shaders, lambda _: None, lambda t: [coverage[t]], compare_all=False)
    seen: dict[object, Seen] = {}
    for each in found:
        finding = each.finding
        where = finding.message if finding.ordinal is None else finding.ordinal
        if finding.severity == "error":
            seen.setdefault((each.target, finding.code, where), each)
    return _Trial(case, seen, coverage)


def _recurs(key: object, seen: Seen, trials: dict[str, _Trial]) -> bool:
    finding = seen.finding
    needed = {finding.ordinal, finding.other} - {None}
    names = _BUSY if finding.code == "data-race" else trials
    reached = [
        trials[name]
        for name in names
        if needed <= trials[name].coverage[seen.target or ""].ordinals
    ]
    return len(reached) >= 2 and all(key in trial.seen for trial in reached)


def _same_layouts(shaders: Sequence[Shader]) -> bool:
    """Whether the targets were given the same values: their members pair up one to one."""
    shapes = [
        {
            name: [
                (type.itemsize, len(offsets)) for _, type, offsets in fields.scalars(each.members)
            ]
            for name, each in binding.interface(shader.reflection).items()
        }
        for shader in shaders
    ]
    return all(shapes[0][name] == shapes[-1][name] for name in shapes[0].keys() & shapes[-1].keys())
