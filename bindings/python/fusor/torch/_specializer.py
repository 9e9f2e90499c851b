"""Plans a graph anew for each set of sizes and settings that it is called with."""

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch.fx import GraphModule

from fusor.torch._collectives import delay_waits
from fusor.torch._compile import current_flags
from fusor.torch._control_flow import compile_subgraphs
from fusor.torch._events import Compile, tell
from fusor.torch._nodes import hoist_mutations
from fusor.torch._numbers import needed_symbols
from fusor.torch._planner import Planner
from fusor.torch._sources import Line, line_of

# For each graph. Beyond them, the one that was used longest ago is freed.
MOST_PLANS = 256


class Specializer:
    def __init__(self, module: GraphModule, options: dict[str, Any]) -> None:
        self._boxed_call = True  # Tells PyTorch to pass the arguments as one list.
        self._module, self._options = module, options
        compile_subgraphs(module, lambda subgraph: Specializer(subgraph, options))
        hoist_mutations(module.graph)
        delay_waits(module.graph)
        self._plans: OrderedDict[tuple[int, ...], Callable[..., Any]] = OrderedDict()
        self._lock = threading.Lock()
        self._needed = needed_symbols(module.graph)
        self._readers: dict[sympy.Symbol, Callable[[Sequence[Any]], int]] = {}
        traced = [node.meta.get("val") for node in module.graph.find_nodes(op="placeholder")]
        for i, value in enumerate(traced):
            self._bind(value, lambda arguments, i=i: arguments[i])
        # Strides last, since those of a saved tensor need not be the traced ones.
        for method in ("size", "stride", "storage_offset"):
            for i, value in enumerate(traced):
                if isinstance(value, torch.Tensor) and value.layout == torch.strided:
                    for d in [()] if method == "storage_offset" else zip(range(value.dim())):
                        reader = functools.partial(_ask, i, method, d)
                        self._bind(getattr(value, method)(*d), reader)

    def _bind(self, number: Any, reader: Callable[..., int]) -> None:
        if isinstance(number, torch.SymInt) and number.node.expr in self._needed:
            self._readers.setdefault(number.node.expr, reader)

    def _reason_to_compile(self, key: tuple[int, ...]) -> str:
        graph = self._module.graph
        start = next((x for x in map(line_of, graph.nodes) if x.number), Line())
        with self._lock:
            last = next(reversed(self._plans), None)
        if last is None:
            return f"{start}: its first call"
        changes = [f"{a} became {b}" for a, b in zip(last, key, strict=True) if a != b]
        return f"{start}: a size, a number or a setting changed: {', '.join(changes)}"

    def __call__(self, arguments: list[Any]) -> Any:
        sizes = [read(arguments) for read in self._readers.values()]
        key = (*sizes, *current_flags())
        plan = self._plans.get(key)
        if plan is None:
            symbols = dict(zip(self._readers, map(sympy.Integer, sizes), strict=True))
            tell(Compile(self._reason_to_compile(key)))
            plan = Planner(self._module, symbols, self._options).plan(arguments)
        with self._lock:
            self._plans[key] = plan
            self._plans.move_to_end(key)
            if len(self._plans) > MOST_PLANS:
                self._plans.popitem(last=False)
        return plan(arguments)


def _ask(i: int, method: str, dimension: tuple[int, ...], arguments: Sequence[Any]) -> int:
    return int(getattr(arguments[i], method)(*dimension))
