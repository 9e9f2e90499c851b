"""What tracing found out about a graph's nodes, with numbers in place of its symbols."""

import functools
import operator
from dataclasses import replace
from typing import Any

import numpy
import sympy
import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from fusor import Error, Value
from fusor._shape import DTYPES
from fusor.torch._eager import check_scalars
from fusor.torch._layout import TYPES, Layout
from fusor.torch._lowerings import RULES, HloGraph, Unsupported, check_types
from fusor.torch._nodes import aten, device_of, missized
from fusor.torch._numbers import Number, is_symbolic_number, takes_as_argument
from fusor.torch._sources import source_of

_LARGEST_CONSTANT = 1024


class Traced:
    def __init__(self, module: GraphModule, symbols: dict[sympy.Symbol, sympy.Integer]) -> None:
        graph, self._symbols = module.graph, symbols
        self.constants = _small_constants(module)
        self._missized = missized(graph)
        self.meta = functools.cache(self._meta)
        self.can_lower = functools.cache(self._can_lower)
        self.device = device_of(graph)

    def _meta(self, node: Node) -> Any:
        """A layout or a number, or a tuple of them. Unsupported if it is none, or not known."""
        if node in self._missized:
            raise Unsupported("its sizes depend on the data")
        try:
            meta = self._concrete(node.meta.get("val", node))
        except Unsupported:
            if not is_symbolic_number(node):
                raise
            return Number.of(node.meta["val"], self.device)
        return replace(meta, device=self.device) if node in self.constants else meta

    def _concrete(self, value: Any) -> Any:
        if isinstance(value, tuple | list):
            return tuple(map(self._concrete, value))
        if isinstance(value, torch.Tensor):
            if value.layout != torch.strided or value.dtype not in TYPES:
                raise Unsupported(f"it has a {value.layout} tensor of {value.dtype}")
            dims, strides, offset = self._concrete(
                (value.shape, value.stride(), value.storage_offset())
            )
            return Layout(value.dtype, dims, strides, value.device, offset)
        if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
            number = value.node.expr.xreplace(self._symbols)
            if not getattr(number, "free_symbols", None):
                return value.node.pytype(number)
        elif value is None or isinstance(value, int | float):
            return value
        raise Unsupported("its sizes or numbers depend on the data")

    def known(self, node: Node) -> Any:
        """The meta, or None."""
        try:
            return self.meta(node)
        except Unsupported:
            return None

    def lower(self, node: Node, graph: HloGraph, value_of: Any) -> Any:
        """`value_of` gives the value of each tensor that the node reads."""

        def operand(source: Node) -> Any:
            meta = self.meta(source)
            return value_of(source) if isinstance(meta, Layout) else meta

        arguments, options = map_arg((node.args, node.kwargs), operand)
        graph.source(source_of(node))
        graph.result = self.meta(node)
        graph.layouts = map_arg(node.args, self.meta)
        graph.used = {
            user.args[1] for user in node.users if isinstance(graph.result, tuple) and user.users
        }
        lowered = RULES[node.target](graph, *arguments, **options)
        if isinstance(graph.result, Layout):
            return _fitted(graph, lowered, graph.result)
        return {
            i: _fitted(graph, lowered[i], graph.result[i]) for i in graph.used if graph.result[i]
        }

    def refusal(self, node: Node) -> str:
        """Why it cannot be lowered, or nothing."""
        if node.target not in RULES:
            return "Fusor has no rule for it"
        numbers = [x for x in node.all_input_nodes if isinstance(self.known(x), Number)]
        if not all(takes_as_argument(node, number) for number in numbers):
            return "its sizes or numbers depend on the data"
        trial = HloGraph()
        try:
            metas = tree_leaves([*map(self.meta, (node, *node.all_input_nodes))])
            check_types(node.target, {x.shape.type for x in metas if isinstance(x, Layout)})
            self.lower(node, trial, lambda source: trial.parameter(*self.meta(source).shape))
        except (Error, Unsupported) as error:
            return str(error)
        # A decomposition's scalars were judged with the op that it came from, unless they vary.
        is_own = str(node.meta.get("original_aten", node.target)) == str(node.target)
        has_varying = any(isinstance(self.meta(x), int | float) for x in node.all_input_nodes)
        if (is_own or has_varying) and not numbers:
            check_scalars(node.target, *map_arg((node.args, node.kwargs), self.meta))
        return ""

    def is_on_device(self, node: Node) -> bool:
        values = tree_leaves(node.meta.get("val"))
        return any(isinstance(x, torch.Tensor) and x.device == self.device for x in values)

    def _can_lower(self, node: Node) -> bool:
        return node.op == "call_function" and self.is_on_device(node) and not self.refusal(node)


def _small_constants(module: GraphModule) -> dict[Node, Any]:
    """The arrays that `torch.tensor` makes. In a module, they need no copy from the host."""
    arrays = {}
    for node in module.graph.find_nodes(op="call_function", target=aten.lift_fresh_copy.default):
        if node.args[0].op != "get_attr":
            continue
        tensor = operator.attrgetter(node.args[0].target)(module)
        is_plain = tensor.__class__ is torch.Tensor and tensor.is_cpu and tensor.dtype in TYPES
        if is_plain and 0 < tensor.numel() <= _LARGEST_CONSTANT:
            arrays[node] = numpy.array(tensor.tolist(), DTYPES[TYPES[tensor.dtype]])
    return arrays


def _fitted(graph: HloGraph, value: Value, layout: Layout) -> Value:
    if value.shape.dims != layout.dims:
        raise Unsupported(f"Fusor would give {value.shape}, not {layout.shape}")
    return graph.convert(value, layout.shape.type)
