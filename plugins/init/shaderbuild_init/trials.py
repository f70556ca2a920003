"""Finds the options that build a tree, by real builds into a scratch folder."""

import contextlib
import copy
import math
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from shaderbuild.api import Diagnostic, Group
from shaderbuild.commands.progress import Progress
from shaderbuild.project import Settings
from shaderbuild.session import Session
from shaderbuild_init import conditions, render
from shaderbuild_init.draft import Draft, Shader

_SAMPLE = 24  # shaders that settle the project's options before all are built
_LANGUAGE: tuple[dict[str, Any], ...] = (
    {"args": ["-HV", "2018"]},
    {"args": ["-enable-16bit-types"]},
    {"shader_model": "6.7"},
    {"shader_model": "6.8"},
    {"args": ["-Gec", "-HV", "2016"]},
)
# Host code relies on these being alike in all shaders, so they are only ever the project's.
_SPIRV: tuple[dict[str, Any], ...] = (
    {"shifts": {"t": 0, "s": 128, "b": 256, "u": 384}},
    {"shifts": {"t": 0, "s": 10000, "b": 20000, "u": 30000}},
    {"layout": "dx"},
)
_FATAL = ("compile-error", "compiler-crash", "stage-error")
_NO_ENTRY = "missing entry point definition"
_HELPER = re.compile(r"valid numthreads attribute|Semantic must be defined|must have a valid")
_UNKNOWN = re.compile(r"(?:undeclared identifier|unknown type name) '(\w+)'")
_GUESSED = "Defines guessed from its #if lines: check them against the engine"
_ROUNDS = 4  # of guessing defines, as each can uncover the need for another

Errors = dict[Shader, dict[str, list[Diagnostic]]]
"""By target, for the shaders that have any."""


class Trials:
    def __init__(self, folder: str, draft: Draft, jobs: int | None) -> None:
        self._folder, self._draft, self._jobs = folder, draft, jobs

    def settle(self) -> None:
        draft, everything = self._draft, self._draft.shaders
        sample = everything[:: math.ceil(len(everything) / _SAMPLE)]
        errors = self._build(sample)
        for remedy in _LANGUAGE:
            rejected = {s: found for s, found in errors.items() if _is_rejected(found)}
            errors = self._try_everywhere(draft.options, remedy, sample, errors, rejected)
        for remedy in _SPIRV:
            errors = self._try_everywhere(draft.spirv, remedy, sample, errors, errors)
        self._drop_foreign_targets(sample, errors)
        errors = self._build(everything)
        self._guess_defines(errors)
        self._borrow_defines(errors)
        for remedy in _LANGUAGE:
            self._try_each(remedy, errors)
        self._drop_helpers(errors)
        for remedy in _SPIRV if "spirv" in draft.targets else ():
            # What DXIL rejects too, these cannot mend.
            broken = {s: found for s, found in errors.items() if _is_fatal(found.get("dxil", ()))}
            others = [shader for shader in draft.shaders if shader not in broken]
            mendable = {shader: errors[shader] for shader in errors if shader not in broken}
            errors = broken | self._try_everywhere(draft.spirv, remedy, others, mendable, mendable)
        self._give_up_targets(errors)
        # With fewer targets, the checks between them no longer apply.
        remaining = self._build([shader for shader in errors if not shader.left_out])
        for shader, by_target in remaining.items():
            found = [item for items in by_target.values() for item in items]
            shader.options["severity"] = {item.code: "warning" for item in found}
            shader.note = f"To mend: {found[0].message}"

    def _try_everywhere(
        self,
        options: dict[str, Any],
        remedy: dict[str, Any],
        shaders: list[Shader],
        errors: Errors,
        first: Errors,
    ) -> Errors:
        """Keep a remedy if it helps those in `first`, and then the whole."""
        before = copy.deepcopy(options)
        _apply(options, remedy)
        if options != before and _badness(self._build(list(first))) < _badness(first):
            after = self._build(shaders)
            if _badness(after) < _badness(errors):
                return after
        options.clear()
        options.update(before)
        return errors

    def _guess_defines(self, errors: Errors) -> None:
        """Define what an `#if` around a missing entry point or declaration asks for."""
        first, texts = dict(errors), self._draft.texts
        options = {shader: copy.deepcopy(shader.options) for shader in errors}
        for _ in range(_ROUNDS):
            changed = [s for s in errors if _add_defines(s, _first_fatal(errors[s]), texts)]
            for shader in changed:
                del errors[shader]
            errors |= self._build(changed)
        for shader in first:
            if _weight(errors.get(shader, {})) < _weight(first[shader]):
                shader.note = _GUESSED
            else:
                shader.options, errors[shader] = options[shader], first[shader]

    def _borrow_defines(self, errors: Errors) -> None:
        """Try what others of its stage needed, as an `#if` may only change a declaration's type."""
        guessed = Counter(
            (s.stage, tuple(s.options["defines"].items()))
            for s in self._draft.shaders
            if "defines" in s.options
        )
        for (stage, defines), _ in guessed.most_common(_ROUNDS):
            failing = [s for s in errors if s.stage == stage and _is_rejected(errors[s])]
            failing = [s for s in failing if "defines" not in s.options]
            self._try_on(failing, {"defines": dict(defines)}, errors)
            for shader in failing:
                if "defines" in shader.options:
                    shader.note = _GUESSED

    def _drop_helpers(self, errors: Errors) -> None:
        """`compute_fog` is named like an entry point, until the compiler says that it is none."""
        for shader, by_target in list(errors.items()):
            error = _first_fatal(by_target)
            missing = error == _NO_ENTRY and shader.entry == "main"
            if shader.doubtful and (missing or _HELPER.search(error)):
                self._draft.shaders.remove(shader)
                del errors[shader]

    def _try_each(self, remedy: dict[str, Any], errors: Errors) -> None:
        """One shader tries it for all that have the same error."""
        alike: dict[str, list[Shader]] = {}
        for shader, by_target in errors.items():
            if _is_rejected(by_target):
                alike.setdefault(_first_fatal(by_target), []).append(shader)
        before = {shaders[0]: _first_fatal(errors[shaders[0]]) for shaders in alike.values()}
        moved = self._try_on(list(before), remedy, errors)
        self._try_on([s for first in moved for s in alike[before[first]][1:]], remedy, errors)

    def _try_on(
        self, failing: list[Shader], remedy: dict[str, Any], errors: Errors
    ) -> list[Shader]:
        """Each keeps it if it helps. Gives those whose error it changed."""
        before = {shader: copy.deepcopy(shader.options) for shader in failing}
        for shader in failing:
            _apply(shader.options, remedy)
        after = self._build(failing)
        moved = [s for s in failing if _first_fatal(after.get(s, {})) != _first_fatal(errors[s])]
        for shader in failing:
            if shader not in after:
                del errors[shader]
            elif _weight(after[shader]) < _weight(errors[shader]):
                errors[shader] = after[shader]
            else:
                shader.options = before[shader]
        return moved

    def _drop_foreign_targets(self, shaders: list[Shader], errors: Errors) -> None:
        """A target that builds under a tenth of the tree is not one that it was written for."""
        draft = self._draft
        failing = {
            target: [s for s in shaders if _is_fatal(errors.get(s, {}).get(target, ()))]
            for target in draft.targets
        }
        most = len(shaders) - min(map(len, failing.values()))
        for target, failed in failing.items():
            if 10 * (len(shaders) - len(failed)) < most:
                draft.targets.remove(target)
                cause = _cause(errors[failed[0]][target])
                draft.note = f"Left out {target}, for which most shaders fail: {cause}"

    def _give_up_targets(self, errors: Errors) -> None:
        draft = self._draft
        for shader, by_target in errors.items():
            lost = [t for t in draft.targets if _is_fatal(by_target.get(t, ()))]
            if lost:
                shader.note = f"Fails for {lost[0]}: {_cause(by_target[lost[0]])}"
                shader.left_out = lost == draft.targets
                if not shader.left_out:
                    shader.options["targets"] = [t for t in draft.targets if t not in lost]

    def _build(self, shaders: Sequence[Shader]) -> Errors:
        if not shaders:
            return {}
        draft = self._draft
        text = render.manifest(Draft([], list(shaders), draft.targets, draft.options, draft.spirv))
        by_name = {(shader.source, shader.entry): shader for shader in shaders}
        errors: Errors = {}
        with trial(self._folder, text, self._jobs) as session:
            for node, found in session.builder.findings.items():
                bad = [item for item in found if item.severity == "error"]
                for artifact in node.members if isinstance(node, Group) else [node]:
                    if bad and (shader := by_name.get((artifact.source, artifact.shader.entry))):
                        targets = errors.setdefault(shader, {})
                        targets.setdefault(artifact.shader.target, []).extend(bad)
        return errors


@contextlib.contextmanager
def trial(folder: str, manifest: str | None, jobs: int | None) -> Iterator[Session]:
    """A session that has built this text, or else the folder's manifest, into a scratch folder."""
    with tempfile.TemporaryDirectory() as out:
        # A case may name a shader that this trial leaves out.
        overrides = {"out": out, "validate": False}
        with Session(
            folder, Settings(jobs=jobs, overrides=overrides, manifest=manifest)
        ) as session:
            with contextlib.closing(Progress()) as progress:
                session.build(progress)
            yield session


def _apply(options: dict[str, Any], remedy: dict[str, Any]) -> None:
    for key, value in remedy.items():
        options[key] = options.get(key, []) + value if key == "args" else value


def _add_defines(shader: Shader, error: str, texts: dict[str, str]) -> bool:
    """Whether it found any to add."""
    if error == _NO_ENTRY and "variants" not in shader.options:
        if choices := conditions.declaring(shader.entry, [texts[shader.source]]):
            shader.options["variants"] = choices
            return True
    elif unknown := _UNKNOWN.search(error):
        known = shader.options.get("defines", {})
        for choice in conditions.declaring(unknown[1], texts.values()):
            if not choice.keys() <= known.keys():
                shader.options["defines"] = choice | known
                return True
    return False


def _first_fatal(by_target: dict[str, list[Diagnostic]]) -> str:
    """Its message, with DXIL's before SPIR-V's; or nothing."""
    found = (item for target in sorted(by_target) for item in by_target[target])
    return next((item.message.partition("\n")[0] for item in found if item.code in _FATAL), "")


def _cause(found: Sequence[Diagnostic]) -> str:
    first = next(item for item in found if item.code in _FATAL)
    message = first.message.partition("\n")[0] + (f" ({first.help})" if first.help else "")
    return f"{first.file}:{first.line}: {message}" if first.line else message


def _is_rejected(by_target: dict[str, list[Diagnostic]]) -> bool:
    """Whether the compiler refuses its code, which other flags may change."""
    return _first_fatal(by_target) not in ("", _NO_ENTRY)


def _is_fatal(found: Sequence[Diagnostic]) -> bool:
    return any(item.code in _FATAL for item in found)


def _badness(errors: Errors) -> int:
    return sum(map(_weight, errors.values()))


def _weight(by_target: dict[str, list[Diagnostic]]) -> int:
    """An error that hides later checks outweighs all that they could find."""
    return sum(
        20 if _is_fatal(found) else 5 if found[0].code == "binding-collision" else 1
        for found in by_target.values()
    )
