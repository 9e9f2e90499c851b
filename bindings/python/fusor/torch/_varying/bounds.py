"""Chooses which sizes get an executable of their own, and what the others are padded to."""

from collections import Counter, defaultdict
from typing import Any

import sympy
import torch
from torch.fx import Graph
from torch.utils._pytree import tree_leaves

from fusor.torch import _own_ops
from fusor.torch._ladder import next_rung
from fusor.torch._nodes import is_view
from fusor.torch._splice import named_arguments

Sizes = dict[sympy.Symbol, int]

# A symbol's first values are compiled for as they are. Most programs have no others.
FIRST_VALUES = 2
# So are sizes that have come this often, which by then has cost about as much as a compile.
CALLS_OF_A_REGULAR = 200
_MOST_EXACT_VALUES = 32
_MOST_COUNTED_SIZES = 4096
# Moving this many bytes takes about as long as a call.
_BYTES_OF_A_CALL = 64 << 20
_MOST_WASTE = 1.25
_MOST_DOUBLINGS = 4


def _traffic(graph: Graph) -> sympy.Expr:
    values = tree_leaves([node.meta.get("val") for node in graph.nodes if not is_view(node)])
    sizes = Counter(
        (x.itemsize, *(n.node.expr if isinstance(n, torch.SymInt) else n for n in x.shape))
        for x in values
        if isinstance(x, torch.Tensor)
    )
    return sympy.Add(_BYTES_OF_A_CALL, *(sympy.Mul(n, *factors) for factors, n in sizes.items()))


class Bounds:
    def __init__(self, graph: Graph, is_inference: bool) -> None:
        self._exact: dict[sympy.Symbol, set[int]] = defaultdict(set)
        self._calls: Counter[tuple[int, ...]] = Counter()
        self._graph, self._traffic = graph, sympy.S.Zero
        self._generous: list[Sizes] = []
        self._widths: dict[Any, Sizes] = {}
        # Both passes of training must pad alike, and an attention's dropout depends on its rung.
        attentions = graph.find_nodes(op="call_function", target=_own_ops.attention)
        self._may_be_generous = is_inference and not any(
            named_arguments(node)["dropout"] for node in attentions
        )

    def of(self, sizes: Sizes) -> Sizes:
        """For the symbols that are to be padded in this call."""
        for symbol, value in sizes.items():
            if len(self._exact[symbol]) < FIRST_VALUES:
                self._exact[symbol].add(value)
        rungs = {s: next_rung(value) for s, value in sizes.items() if value not in self._exact[s]}
        if not rungs or self._becomes_regular(sizes):
            return {}
        if not self._may_be_generous:
            return rungs
        if (key := (*sizes.items(), *rungs)) not in self._widths:
            self._widths[key] = self._widened(sizes, rungs)
        return self._widths[key]

    def _becomes_regular(self, sizes: Sizes) -> bool:
        if len(self._calls) > _MOST_COUNTED_SIZES:
            self._calls.clear()
            self._widths.clear()
        self._calls[key := tuple(sizes.values())] += 1
        has_room = all(len(values) < _MOST_EXACT_VALUES for values in self._exact.values())
        if self._calls[key] < CALLS_OF_A_REGULAR or not has_room:
            return False
        for symbol, value in sizes.items():
            self._exact[symbol].add(value)
        return True

    def _widened(self, sizes: Sizes, rungs: Sizes) -> Sizes:
        """Where padding costs little, as in a short cache beside large weights, it reaches far."""
        self._traffic = self._traffic or _traffic(self._graph)

        def traffic(bounds: Sizes) -> sympy.Expr:
            return self._traffic.xreplace(
                {s: sympy.Integer(n) for s, n in (sizes | bounds).items()}
            )

        most = _MOST_WASTE * traffic(rungs)
        if not most.is_number:
            return rungs
        for known in self._generous:
            fits = known.keys() == rungs.keys() and all(known[s] >= sizes[s] for s in known)
            if fits and traffic(known) <= most:
                return known
        powers = {s: 1 << (rung - 1).bit_length() for s, rung in rungs.items()}
        wider = [{s: n << i for s, n in powers.items()} for i in range(_MOST_DOUBLINGS)]
        self._generous.append(next((x for x in reversed(wider) if traffic(x) <= most), rungs))
        del self._generous[:-_MOST_EXACT_VALUES]
        return self._generous[-1]
