"""Dynamo traces a function again when a guard fails, as for each parity of a pooled size.

The graph is often the same, and then so are its plans.
"""

import functools
from typing import Any
from weakref import WeakValueDictionary

import sympy
import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_aggregate
from torch.utils._pytree import tree_leaves

from fusor.torch._eager import SYMBOLIC, example
from fusor.torch._saved import SAVED
from fusor.torch._specializer import Specializer


def _fingerprint(module: GraphModule) -> Any:
    """None for a graph with constant sizes, or with parts that it cannot compare."""
    places = {node: i for i, node in enumerate(module.graph.nodes)}

    symbols: dict[sympy.Symbol, sympy.Symbol] = {}

    @functools.cache
    def renamed(number: Any) -> Any:
        for symbol in sorted(number.free_symbols - symbols.keys(), key=str):
            symbols[symbol] = sympy.Symbol(f"n{len(symbols)}", **symbol.assumptions0)
        return number.xreplace(symbols)

    def described(x: Any) -> Any:
        if isinstance(x, Node):
            return "node", places[x]
        if isinstance(x, torch.Tensor):
            numbers = (*x.shape, *x.stride(), x.storage_offset())
            return x.dtype, x.device, *map(described, numbers)
        # A plan may rely on a size's having been 0 or 1.
        return (renamed(x.node.expr), example(x) in (0, 1)) if isinstance(x, SYMBOLIC) else repr(x)

    values = tree_leaves([node.meta.get("val") for node in places])
    tensors = [x for x in values if isinstance(x, torch.Tensor)]
    if (
        module.graph.find_nodes(op="get_attr", sort=False)
        or not any(isinstance(x, SYMBOLIC) for x in values)
        or any(x.layout != torch.strided for x in tensors)
    ):
        return None
    return tuple(
        (
            node.target if node.op == "call_function" else node.op,
            str(map_aggregate((node.args, node.kwargs), described)),
            *map(described, tree_leaves(node.meta.get("val"))),
            str(node.meta.get("desc")),
            SAVED in node.meta,
        )
        for node in places
    )


class Retraces:
    """The graphs of one function."""

    _of_frames: dict[int, "Retraces"] = {}  # noqa: RUF012

    def __init__(self) -> None:
        self._known: WeakValueDictionary[Any, Specializer] = WeakValueDictionary()

    @classmethod
    def of_current_frame(cls) -> "Retraces":
        current = torch._guards.CompileContext.current_compile_id()
        if current is None or current.frame_id is None:
            return cls()
        if not current.frame_compile_id or current.frame_id not in cls._of_frames:
            cls._of_frames[current.frame_id] = cls()
        return cls._of_frames[current.frame_id]

    def specializer(
        self, module: GraphModule, options: dict[str, Any], is_inference: bool
    ) -> Specializer:
        if (fingerprint := _fingerprint(module)) is None:
            return Specializer(module, options, is_inference)
        key = fingerprint, repr(options), is_inference
        found = self._known[key] = self._known.get(key) or Specializer(
            module, options, is_inference
        )
        return found
