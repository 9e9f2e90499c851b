"""Pads a call's arguments, runs the padded graph, and cuts its results to size."""

import functools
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
from fusor.torch._lowerings import RULES
from fusor.torch._nodes import base_of, device_of, is_view, mutated_inputs
from fusor.torch._saved import SAVED
from fusor.torch._traced import Traced
from fusor.torch._varying.padder import ORIGIN, SYMBOLIC, Padder, Unpaddable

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
        # A view that the caller sees is made afterwards, to have its offset and share its memory.
        owners = (x if SAVED in x.meta else base_of(x) for x in results if _is_tensor(x))
        self._made = [node for node in dict.fromkeys(owners) if base_of(node).op != "placeholder"]
        bases = {base_of(x) for x in results if _is_tensor(x)}
        self._shared = [x for x in self._positions if x in bases or not _is_tensor(x)]
        if any(map(self._padder.varies, mutated_inputs(graph))):
            raise Unpaddable("it writes to an argument whose size varies")
        self._is_padded = {x: self._padder.varies(x) for x in (*self._inputs, *self._made)}
        padded = self._trace(module)
        self._check_lowerings(padded)
        self._run = compile(padded)
        self._numbers = functools.lru_cache(1024)(self._numbers_for)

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
        def padded(tensors: Sequence[Any], scalars: Sequence[Any]) -> list[Any]:
            self._padder.scalars = dict(zip(self._symbols, scalars, strict=True))
            inputs = dict(zip(self._inputs, tensors, strict=True))
            return self._padder.run(module, inputs, self._made)

        count = len(self._inputs)
        trace = make_fx(lambda *x: padded(x[:count], x[count:]), decompositions(), "fake")
        fake_mode = torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True)
        with fake_mode, torch.no_grad(), torch._C._DisableAutocast():
            tensors = [layout.empty() for layout in self._inputs.values()]
            try:
                return trace(*tensors, *self._scalars([0] * len(self._symbols)))
            except Unpaddable:
                raise
            except Exception as error:
                raise Unpaddable(f"{self._padder.op} fails when padded: {error}") from None

    def _check_lowerings(self, padded: GraphModule) -> None:
        """PyTorch must not be handed padding, whose values an op may refuse or never finish."""
        traced = Traced(padded, {})
        for node in padded.graph.nodes:
            origin = node.meta.get(ORIGIN)
            if not origin or not isinstance(node.target, torch._ops.OpOverload) or is_view(node):
                continue
            # What a rule adds around the op itself is plain.
            is_doubtful = node.target not in RULES or node.target is origin.target
            is_padded = any(map(self._padder.varies, (origin, *origin.all_input_nodes)))
            if is_doubtful and is_padded and traced.is_on_device(node) and traced.refusal(node):
                raise Unpaddable(f"{node.target} runs in PyTorch")

    def _scalars(self, values: Sequence[int]) -> list[Any]:
        return [torch.full((), n, dtype=torch.int64, device=self._padder.device) for n in values]

    def takes(self, symbols: dict[Any, int]) -> bool:
        """A size that shrinks as a symbol grows, for one, may be past its bound."""
        return self._numbers(tuple(symbols[symbol] for symbol in self._symbols)) is not None

    def _numbers_for(self, values: tuple[int, ...]) -> Any:
        """A function that gives each traced number's value, or None if a condition fails."""
        symbols = dict(zip(self._symbols, map(sympy.Integer, values), strict=True))
        if not all(condition.xreplace(symbols) for condition in self._padder.conditions):
            return None
        known: dict[Any, Any] = {}

        def number(x: Any) -> Any:
            if not isinstance(x, SYMBOLIC):
                return x
            if (key := x.node._expr) not in known:
                known[key] = x.node.pytype(self._padder.expression(x).xreplace(symbols))
            return known[key]

        return number

    def _padded(self, node: Node, tensor: Any) -> Any:
        return _enlarged(tensor, self._inputs[node]) if self._is_padded[node] else tensor

    def _real_part(self, node: Node, padded: Any, number: Callable[[Any], Any]) -> Any:
        dims = [*map(number, node.meta["val"].shape)]
        return _corner(padded, dims) if self._is_padded[node] else padded

    def _as_traced(self, node: Node, padded: Any, number: Callable[[Any], Any]) -> Any:
        real, strides = self._real_part(node, padded, number), node.meta["val"].stride()
        layout = Layout(real.dtype, tuple(real.shape), tuple(map(number, strides)), real.device)
        return layout.copy_of(real) if self._is_padded[node] else layout.holding(real)

    def __call__(self, arguments: list[Any], symbols: dict[Any, int]) -> Any:
        values = tuple(symbols[symbol] for symbol in self._symbols)
        given, number = arguments.copy(), self._numbers(values)
        arguments.clear()
        tensors = [self._padded(node, given[self._positions[node]]) for node in self._inputs]
        # The run frees the others as it goes.
        shared = {node: given[self._positions[node]] for node in self._shared}
        given.clear()
        tensors += self._scalars(values)
        made = dict(zip(self._made, self._run(tensors), strict=True))

        @functools.cache
        def shown(node: Node) -> Any:
            traced = node.meta["val"]
            if node in self._positions:
                return shared[node]
            if isinstance(traced, SYMBOLIC | int | float):
                return number(traced)
            if node in made and base_of(node) is node:
                return self._as_traced(node, made[node], number)
            args, kwargs = map_arg((node.args, node.kwargs), shown)
            return node.target(*args, **kwargs)

        def result(node: Node) -> Any:
            is_hidden = SAVED in node.meta and node in made
            return self._real_part(node, made[node], number) if is_hidden else shown(node)

        try:
            return map_arg(self._results, result)
        finally:
            shown.cache_clear()
            shared.clear()
            made.clear()
