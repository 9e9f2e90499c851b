"""Plans a graph anew for each set of sizes and settings that it is called with."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch.fx import GraphModule

from fusor.torch._compile import current_flags
from fusor.torch._control_flow import compile_subgraphs
from fusor.torch._nodes import hoist_mutations
from fusor.torch._planner import Planner


class Specializer:
    def __init__(self, module: GraphModule, options: dict[str, Any]) -> None:
        self._boxed_call = True  # Tells PyTorch to pass the arguments as one list.
        self._module, self._options = module, options
        compile_subgraphs(module, lambda subgraph: Specializer(subgraph, options))
        hoist_mutations(module.graph)
        self._plans: dict[tuple[int, ...], Callable[..., Any]] = {}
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
        if isinstance(number, torch.SymInt) and number.node.expr.is_Symbol:
            self._readers.setdefault(number.node.expr, reader)

    def __call__(self, arguments: list[Any]) -> Any:
        sizes = [read(arguments) for read in self._readers.values()]
        key = (*sizes, *current_flags())
        if key not in self._plans:
            symbols = dict(zip(self._readers, map(sympy.Integer, sizes), strict=True))
            self._plans[key] = Planner(self._module, symbols, self._options).plan(arguments)
        return self._plans[key](arguments)


def _ask(i: int, method: str, dimension: tuple[int, ...], arguments: Sequence[Any]) -> int:
    return int(getattr(arguments[i], method)(*dimension))
