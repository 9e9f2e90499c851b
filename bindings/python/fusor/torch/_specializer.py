"""Gives each call of a graph a plan: one for its very sizes, or one that pads them."""

import functools
import operator
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Graph, GraphModule
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.utils._pytree import tree_leaves

from fusor.torch._collectives import delay_waits
from fusor.torch._compile import current_flags
from fusor.torch._control_flow import compile_subgraphs
from fusor.torch._eager import example
from fusor.torch._events import Compile, tell
from fusor.torch._nodes import hoist_mutations
from fusor.torch._numbers import needed_symbols
from fusor.torch._planner import Planner
from fusor.torch._sources import Line, line_of
from fusor.torch._varying import Bounds, PaddedPlan, Unpaddable

# For each graph. Beyond them, the one that was used longest ago is freed.
MOST_PLANS = 256

Reader = Callable[[Sequence[Any]], int]
Values = dict[sympy.Symbol, int]


def _ask(i: int, method: str, dimension: tuple[int, ...], arguments: Sequence[Any]) -> int:
    return int(getattr(arguments[i], method)(*dimension))


def _readers_of(graph: Graph) -> dict[sympy.Symbol, Reader]:
    """How to get each symbol's value from a call's arguments."""
    readers: dict[sympy.Symbol, Reader] = {}

    def bind(number: Any, reader: Reader) -> None:
        if isinstance(number, torch.SymInt) and number.node.expr.is_Symbol:
            readers.setdefault(number.node.expr, reader)

    traced = [node.meta.get("val") for node in graph.find_nodes(op="placeholder")]
    for i, value in enumerate(traced):
        bind(value, operator.itemgetter(i))
    # Strides last, since those of a saved tensor need not be the traced ones.
    for method in ("size", "stride", "storage_offset"):
        for i, value in enumerate(traced):
            if isinstance(value, torch.Tensor) and value.layout == torch.strided:
                for d in [()] if method == "storage_offset" else zip(range(value.dim())):
                    bind(getattr(value, method)(*d), functools.partial(_ask, i, method, d))
    return readers


def _sizes_in(graph: Graph) -> list[Any]:
    values = tree_leaves([node.meta.get("val") for node in graph.nodes])
    sizes = (n for x in values if isinstance(x, torch.Tensor) for n in x.shape)
    return list({n.node.expr: n for n in sizes if isinstance(n, torch.SymInt)}.values())


class Specializer:
    def __init__(
        self, module: GraphModule, options: dict[str, Any], is_inference: bool = False
    ) -> None:
        self._boxed_call = True  # Tells PyTorch to pass the arguments as one list.
        self._module, self._options, graph = module, options, module.graph
        compile_subgraphs(module, lambda subgraph: Specializer(subgraph, options))
        hoist_mutations(graph)
        delay_waits(graph)
        sizes = _sizes_in(graph)
        self._readers, self._sizes = _readers_of(graph), set(free_symbols(sizes))
        # Tracing may have relied on these being empty or broadcast, and kept their expressions.
        self._special = {n.node.expr: example(n) for n in sizes if example(n) in (0, 1)}
        needed = needed_symbols(graph)
        self._needed = [symbol for symbol in self._readers if symbol in needed]
        self._bounds = Bounds(graph, is_inference)
        self._plans: OrderedDict[Any, Any] = OrderedDict()
        # Why not, by the symbols that would be padded.
        self._unpaddable: dict[tuple[sympy.Symbol, ...], str] = {}
        self._lock = threading.Lock()

    def __call__(self, arguments: list[Any]) -> Any:
        values = {symbol: read(arguments) for symbol, read in self._readers.items()}
        needed = {symbol: values[symbol] for symbol in self._needed}
        key = (*needed.values(), *current_flags())
        with self._lock:
            bounds = {} if key in self._plans else self._bounds.of(needed)
        if bounds and tuple(bounds) not in self._unpaddable:
            try:
                plan = self._padded_plan(arguments, values, bounds)
            except Unpaddable as why:
                self._unpaddable[tuple(bounds)] = str(why)
            else:
                if plan.takes(values):
                    return plan(arguments, values)

        def make_plan() -> Any:
            why_not = self._unpaddable.get(tuple(bounds))
            self._announce(needed, "as they are" + (f", since {why_not}" if why_not else ""))
            symbols = {symbol: sympy.Integer(n) for symbol, n in needed.items()}
            return Planner(self._module, symbols, self._options).plan(arguments)

        return self._plan(key, make_plan)(arguments)

    def _padded_plan(self, arguments: list[Any], values: Values, bounds: Values) -> PaddedPlan:
        """A number that is no size needs no bound, and may always vary."""
        exact = {s: n for s, n in values.items() if s in self._sizes and s not in bounds}
        bounds = {s: n for s, n in bounds.items() if s in self._sizes}
        special = {size: n for size, n in self._special.items() if size.subs(values) == n}

        def make_plan() -> PaddedPlan:
            symbols = [symbol for symbol in values if symbol not in exact]
            plan = PaddedPlan(
                self._module, exact | special, bounds, symbols, arguments, self._compile_constant
            )
            self._announce(exact | bounds, "or less")
            return plan

        key = (*exact.items(), *special, "up to", *bounds.items(), *current_flags())
        plan: PaddedPlan = self._plan(key, make_plan)
        return plan

    def _compile_constant(self, module: GraphModule) -> Callable[[list[Any]], Any]:
        hoist_mutations(module.graph)
        plans: list[Any] = []

        def run(arguments: list[Any]) -> Any:
            if not plans:
                plans.append(Planner(module, {}, self._options).plan(arguments))
            return plans[0](arguments)

        return run

    def _plan(self, key: Any, make: Callable[[], Any]) -> Any:
        plan = self._plans.get(key) or make()
        with self._lock:
            self._plans[key] = plan
            self._plans.move_to_end(key)
            if len(self._plans) > MOST_PLANS:
                self._plans.popitem(last=False)
        return plan

    def _announce(self, sizes: Values, how: str) -> None:
        start = next((x for x in map(line_of, self._module.graph.nodes) if x.number), Line())
        reason = "its first call" if not self._plans else "new sizes or settings"
        listed = f", for {', '.join(map(str, sizes.values()))} {how}" if sizes else ""
        tell(Compile(f"{start}: {reason}{listed}"))
