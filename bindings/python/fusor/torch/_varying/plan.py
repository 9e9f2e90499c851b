"""Pads a call's arguments, runs the padded graph, and cuts its results to size."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_arg

from fusor.torch._decompositions import decompositions
from fusor.torch._eager import example_layout
from fusor.torch._layout import TYPES, Layout
from fusor.torch._nodes import base_of, device_of, mutated_inputs
from fusor.torch._saved import SAVED
from fusor.torch._varying.padder import SYMBOLIC, Padder, Unpaddable

Compiled = Callable[[list[Any]], Any]


def _is_tensor(node: Any) -> bool:
    return isinstance(node, Node) and isinstance(node.meta.get("val"), torch.Tensor)


def _corner(tensor: Any, dims: Sequence[int]) -> Any:
    return tensor.as_strided(dims, tensor.stride())


def _enlarged(tensor: Any, layout: Layout) -> Any:
    """A tensor that an earlier plan has saved is still inside its padding."""
    if tensor.device == layout.device:
        around = Layout(tensor.dtype, layout.dims, tensor.stride(), layout.device)
        end = (tensor.storage_offset() + layout.shape.nbytes // tensor.itemsize) * tensor.itemsize
        if (
            around.is_dense
            and not tensor._is_zerotensor()
            and end <= tensor.untyped_storage().nbytes()
        ):
            return _corner(tensor, layout.dims)
    padded = layout.empty()
    _corner(padded, tensor.shape).copy_(tensor)
    return padded


class PaddedPlan:
    """`symbols` vary from call to call, and those of them that are sizes have `bounds`."""

    def __init__(
        self,
        module: GraphModule,
        exact: dict[Any, int],
        bounds: dict[Any, int],
        symbols: Sequence[Any],
        compile: Callable[[GraphModule], Compiled],
    ) -> None:
        graph = module.graph
        self._padder = Padder(exact, bounds, device_of(graph))
        self._symbols, self._results = symbols, graph.output_node().args[0]
        self._positions = {node: i for i, node in enumerate(graph.find_nodes(op="placeholder"))}
        self._inputs = {
            node: self._padded_layout(node) for node in self._positions if _is_tensor(node)
        }
        results = self._results if isinstance(self._results, tuple | list) else [self._results]
        self._made = [
            node
            for node in dict.fromkeys(results)
            if _is_tensor(node) and base_of(node).op != "placeholder"
        ]
        if any(self._varies(node) for node in mutated_inputs(graph)):
            raise Unpaddable("it writes to an argument whose size varies")
        shown = Counter(base_of(node) for node in self._made if SAVED not in node.meta)
        if any(count > 1 and self._varies(base) for base, count in shown.items()):
            raise Unpaddable("two of its results share memory")
        self._is_padded = {node: self._varies(node) for node in (*self._inputs, *self._made)}
        self._run = compile(self._trace(module))
        self._numbers = functools.lru_cache(1024)(self._numbers_for)

    def _varies(self, node: Node) -> bool:
        return any(size.free_symbols for size in self._padder.sizes_of(node.meta["val"]))

    def _padded_layout(self, node: Node) -> Layout:
        traced = node.meta["val"]
        if traced.layout != torch.strided or traced.dtype not in TYPES:
            raise Unpaddable(f"it has a {traced.layout} tensor of {traced.dtype}")
        dims = tuple(self._padder.dims_of(traced))
        example = example_layout(traced)
        if None in (*example.dims, *example.strides):
            raise Unpaddable("its sizes depend on the data")
        return Layout(traced.dtype, dims, (), traced.device).in_order(example.dense().order)

    def _trace(self, module: GraphModule) -> GraphModule:
        def padded(*tensors: Any) -> list[Any]:
            self._padder.scalars = dict(
                zip(self._symbols, tensors[len(self._inputs) :], strict=True)
            )
            return self._padder.run(
                module, dict(zip(self._inputs, tensors, strict=False)), self._made
            )

        with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
            tensors = [layout.empty() for layout in self._inputs.values()] + self._scalars(
                [0] * len(self._symbols)
            )
            try:
                with torch.no_grad(), torch._C._DisableAutocast():
                    traced: GraphModule = make_fx(padded, decompositions(), tracing_mode="fake")(
                        *tensors
                    )
            except Unpaddable:
                raise
            except Exception as error:
                raise Unpaddable(
                    f"{self._padder.op} does not take its padded operands: {error}"
                ) from None
        return traced

    def _scalars(self, values: Sequence[int]) -> list[Any]:
        return [torch.full((), n, dtype=torch.int64, device=self._padder.device) for n in values]

    def _numbers_for(self, values: tuple[int, ...]) -> Callable[[Any], Any]:
        symbols = dict(zip(self._symbols, map(sympy.Integer, values), strict=True))
        known: dict[Any, Any] = {}

        def number(x: Any) -> Any:
            if not isinstance(x, SYMBOLIC):
                return x
            if (key := x.node._expr) not in known:
                known[key] = x.node.pytype(self._padder.expression(x).xreplace(symbols))
            return known[key]

        return number

    def _cut(self, node: Node, padded: Any, number: Callable[[Any], Any]) -> Any:
        traced = node.meta["val"]
        dims, strides = (tuple(map(number, each)) for each in (traced.shape, traced.stride()))
        real = _corner(padded, dims) if self._is_padded[node] else padded
        if SAVED in node.meta:
            return real
        layout = Layout(traced.dtype, dims, strides, traced.device)
        return layout.copy_of(real) if self._is_padded[node] else layout.holding(real)

    def __call__(self, arguments: list[Any], symbols: dict[Any, int]) -> Any:
        values = tuple(symbols[symbol] for symbol in self._symbols)
        given, number = arguments.copy(), self._numbers(values)
        arguments.clear()
        tensors = [
            _enlarged(x, layout) if self._is_padded[node] else x
            for node, layout in self._inputs.items()
            for x in [given[self._positions[node]]]
        ]
        made = dict(zip(self._made, self._run(tensors + self._scalars(values)), strict=True))

        @functools.cache
        def result(node: Node) -> Any:
            traced = node.meta["val"]
            if node in self._positions:
                return given[self._positions[node]]
            if isinstance(traced, SYMBOLIC | int | float):
                return number(traced)
            if node not in made:  # A view of an argument.
                args, kwargs = map_arg((node.args, node.kwargs), result)
                return node.target(*args, **kwargs)
            return self._cut(node, made[node], number)

        try:
            return map_arg(self._results, result)
        finally:
            result.cache_clear()
            given.clear()
            made.clear()
