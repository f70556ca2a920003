"""The bookkeeping for one inlined call: its blocks by label, its phis and its way out."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from shaderbuild_gpusim.builder import Builder
from shaderbuild_gpusim.ir import Block, Edge, Type, Value


class Call:
    def __init__(self, builder: Builder, first: Hashable, types: Iterable[Type]) -> None:
        self.blocks: dict[Hashable, Block] = defaultdict(Block)
        self._builder = builder
        self._label = first
        self._results = [Value(type) for type in types]
        self._after = Block()
        self._ends: dict[Hashable, Block] = {}  # a call splits a block in two
        self._phis: list[
            tuple[Hashable, Block, Sequence[Value], Callable[[], Sequence[Value]]]
        ] = []
        builder.block.joins = [self._after]
        builder.branch(None, Edge(self.blocks[first]))

    def enter(self, label: Hashable) -> None:
        self._label, self._builder.block = label, self.blocks[label]

    def phi(
        self, values: Sequence[Value], source: Hashable, incoming: Callable[[], Sequence[Value]]
    ) -> None:
        """`incoming` is called once the whole function has been decoded."""
        self._phis.append((source, self.blocks[self._label], values, incoming))

    def branch(
        self, selector: Value | None, cases: Iterable[tuple[int, Hashable]], default: Hashable
    ) -> None:
        edges = [Edge(self.blocks[label], case) for case, label in cases]
        self._builder.branch(selector, *edges, Edge(self.blocks[default]))
        self._ends[self._label] = self._builder.block

    def leave(self, values: Sequence[Value] = ()) -> None:
        moves = dict(zip(self._results, values, strict=True))
        self._builder.branch(None, Edge(self._after, moves=moves))

    def finish(self) -> list[Value]:
        for source, block, values, incoming in self._phis:
            self._builder.block = self._ends.get(source, Block())
            for edge in self._builder.block.edges:
                if edge.target is block:
                    edge.moves.update(zip(values, incoming(), strict=True))
        self._builder.block = self._after
        return self._results
