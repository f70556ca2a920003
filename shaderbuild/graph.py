"""The plan of a build: a chain of stages for each artifact, and the groups between artifacts."""

import functools
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.msgpack import encode
from msgspec.structs import asdict, replace

from shaderbuild import disk, variants
from shaderbuild.api import Artifact, Group, Shader, Stage
from shaderbuild.codedigest import Code
from shaderbuild.errors import UsageError, near
from shaderbuild.messages import Recipe
from shaderbuild.naming import Declared, check_declared
from shaderbuild.options import spell
from shaderbuild.ordering import GIVEN, ordered
from shaderbuild.project import Project

Node = Artifact | Group


def name_of(node: Node) -> str:
    # No output starts with a dot.
    return node.path if isinstance(node, Artifact) else f".{node.name}"


class Member(Struct, frozen=True, order=True, gc=False):
    source: str
    entry: str
    label: str  # its defines


Variant = tuple[Member, ...]
"""One shader, or the stages of a pipeline."""


class Step(Struct, eq=False):
    """A stage, ready to run."""

    stage: Stage
    recipe: bytes
    digest: bytes


class Chain(Struct, eq=False):
    steps: list[Step]
    digest: bytes  # of the steps and the options that judge their results
    defines: dict[str, str]
    products: frozenset[str]  # all that an artifact may come to have
    beside: dict[str, str]  # the suffixes of the products that are published beside the binary


class Graph:
    def __init__(self, project: Project) -> None:
        self.project = project
        modules = (module.__name__ for module in project.plugins.modules.values())
        self.code = Code(project.files, modules)
        self.tools: set[str] = set()
        self._steps: dict[int, Step] = {}
        self.artifacts = variants.expand(project)
        self.selected = [artifact for artifact in self.artifacts if artifact.selected]
        shaders = dict.fromkeys(artifact.shader for artifact in self.selected)
        self.chains = {shader: self._chain(shader) for shader in shaders}
        groups = project.plugins.collect("groups", project=project, artifacts=self.artifacts)
        self.all_groups: list[Group] = [group for group in groups if group.members]
        check_declared(self.artifacts, self.declared(self.all_groups))
        _check_names(self.all_groups)
        if len(self.selected) == len(self.artifacts):
            _check_publish(self.chains)
        self.groups = [g for g in self.all_groups if all(m.selected for m in g.members)]
        self.groups_of: dict[Artifact, list[Group]] = {}
        for group in self.groups:
            self.step(group.stage)
            for member in group.members:
                self._check_needs(group.stage, member.shader)
                self.groups_of.setdefault(member, []).append(group)
        self.gates = {group: self._gates(group) for group in self.groups if group.packages}
        self.behind: dict[Group, list[Group]] = {}
        for group, gates in self.gates.items():
            for gate in gates:
                self.behind.setdefault(gate, []).append(group)

    @functools.cached_property
    def variant_counts(self) -> Counter[tuple[str, ...]]:
        """Of each shader and each pipeline, by its sources."""
        variants = {each for item in self.selected for each in variants_in(item, [item])}
        variants.update(each for group in self.groups for each in variants_in(group, group.members))
        return Counter(map(sources_of, variants))

    def functions(self) -> list[str]:
        return sorted({_function(step.stage) for step in self._steps.values()})

    def given(self, artifact: Artifact) -> dict[str, Any]:
        defines = self.chains[artifact.shader].defines | artifact.defines
        for name in artifact.undefined:
            defines.pop(name, None)
        return {"source": artifact.source, "defines": defines, "path": artifact.path}

    def outputs(self, node: Node) -> dict[str, str]:
        """Paths by product, of the files other than binaries that are known before a build."""
        if isinstance(node, Group):
            return node.outputs
        return {name: node.path + end for name, end in self.chains[node.shader].beside.items()}

    def declared(self, groups: Sequence[Group]) -> list[Declared]:
        """Those files, of the selected artifacts and of these groups."""
        found = [
            Declared(path, product, item.shader.place)
            for item in self.selected
            if self.chains[item.shader].beside
            for product, path in self.outputs(item).items()
        ]
        return found + [
            Declared(path, group.stage.name, group.members[0].shader.place)
            for group in groups
            for path in group.outputs.values()
        ]

    def step(self, stage: Stage) -> Step:
        if id(stage) not in self._steps:
            function = _function(stage)
            place = f"stage `{stage.name}` ({function})"
            self.tools.update(stage.tools)
            tools = [self.project.files.digest(tool) for tool in stage.tools]
            for tool, digest in zip(stage.tools, tools, strict=True):
                # A bare name would run from PATH, and a new version of it would go unnoticed.
                if digest == disk.MISSING and not os.path.isabs(tool):
                    raise UsageError(f"{place}: the tool {tool} is no file: use `project.program`")
            code = self.code.of(*(name.partition(":")[0] for name in (function, *stage.calls)))
            try:
                recipe = encode(Recipe(stage.name, function, code, tools, _steady(stage.params)))
            except (TypeError, ValueError, OverflowError, RecursionError) as error:
                raise UsageError(f"{place}: `params` must be msgpack data: {error}") from None
            self._steps[id(stage)] = Step(stage, recipe, disk.digest(recipe))
        return self._steps[id(stage)]

    def _check_needs(self, stage: Stage, shader: Shader) -> None:
        if stage.optional:
            return
        for product in stage.needs:
            if product not in self.chains[shader].products:
                raise UsageError(
                    f"{shader.place}: stage `{stage.name}` needs `{product}`, which no stage makes"
                )

    def _gates(self, group: Group) -> list[Group]:
        return [*{g: None for member in group.members for g in self.groups_of[member] if g.gate}]

    def _chain(self, shader: Shader) -> Chain:
        stages = self.project.plugins.collect("stages", project=self.project, shader=shader)
        steps = [self.step(stage) for stage in ordered(stages, shader)]
        wiring = [(step.digest, step.stage.needs, step.stage.makes) for step in steps]
        digest = disk.digest(encode((wiring, shader.options["severity"])))
        products = frozenset(GIVEN).union(*(stage.makes for stage in stages))
        wanted = shader.options["publish"]
        beside = {k: v for stage in stages for k, v in stage.beside.items() if wanted.get(k, True)}
        return Chain(steps, digest, spell(shader.options["defines"]), products, beside)


def _function(stage: Stage) -> str:
    run = stage.run
    if isinstance(run, str):
        return run
    if "<" in getattr(run, "__qualname__", "<"):
        raise UsageError(f"stage `{stage.name}`: `run` must be a module-level function")
    return f"{run.__module__}:{run.__qualname__}"


def _steady(params: Any) -> Any:
    """With its sets sorted, as their order varies between processes. Dicts keep theirs."""
    if isinstance(params, dict):
        return {k: v if type(v) is str else _steady(v) for k, v in params.items()}
    if isinstance(params, (list, tuple)):
        return [each if type(each) is str else _steady(each) for each in params]
    if isinstance(params, (set, frozenset)):
        return sorted(map(_steady, params), key=encode)
    if isinstance(params, Struct):
        return replace(params, **_steady(asdict(params)))
    fields = getattr(params, "__dataclass_fields__", None)
    return _steady({name: getattr(params, name) for name in fields}) if fields else params


def _check_publish(chains: dict[Shader, Chain]) -> None:
    """A product may be absent only under this config, so only a near miss is refused."""
    products = frozenset[str]().union(*(chain.products for chain in chains.values()))
    for shader in chains:
        for name in sorted(shader.options["publish"].keys() - products):
            if close := near(name, list(products), 0.8):
                raise UsageError(
                    f"{shader.place}: `publish`: unknown product `{name}`: did you mean `{close}`?"
                )


def _check_names(groups: list[Group]) -> None:
    named: dict[str, Group] = {}
    for group in groups:
        if named.setdefault(group.name, group) is not group:
            raise UsageError(f"stage `{group.stage.name}`: two groups are named `{group.name}`")


def variants_in(node: Node, artifacts: Iterable[Artifact]) -> list[Variant]:
    """Among some of a node's artifacts. A pipeline's stages make one variant together."""
    stages = tuple(dict.fromkeys(Member(a.source, a.shader.entry, a.label()) for a in artifacts))
    one_each = len({(stage.source, stage.entry) for stage in stages}) == len(stages) > 1
    if one_each and isinstance(node, Group) and not node.packages:
        return [stages]
    return [(stage,) for stage in stages]


def sources_of(variant: Variant) -> tuple[str, ...]:
    return tuple(member.source for member in variant)
