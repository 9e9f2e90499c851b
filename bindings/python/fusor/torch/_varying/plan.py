"""Pads a call's arguments, runs the padded graph, and cuts its results to size."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_arg

from fusor.torch._decompositions import decompositions
from fusor.torch._eager import SYMBOLIC, example_layout
from fusor.torch._layout import TYPES, Layout, reinterpreted
from fusor.torch._lowerings import RULES
from fusor.torch._nodes import base_of, device_of, is_view, mutated_inputs
from fusor.torch._saved import SAVED
from fusor.torch._traced import Traced
from fusor.torch._varying.contents import Contents, is_stamped, stamp_as_tame
from fusor.torch._varying.movement import with_padding_last
from fusor.torch._varying.padder import ORIGIN, Array, Padder, Unpaddable

Compiled = Callable[[list[Any]], Any]


def _is_tensor(node: Any) -> bool:
    return isinstance(node, Node) and isinstance(node.meta.get("val"), torch.Tensor)


def _corner(tensor: Any, dims: Sequence[int]) -> Any:
    return reinterpreted(tensor, dims, tensor.stride())


@functools.lru_cache(1024)
def _is_dense(dims: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    return Layout(torch.bool, dims, strides, torch.device("cpu")).is_dense


def _lies_in_padding(tensor: Any, layout: Layout) -> bool:
    """As one does that an earlier plan has saved."""
    end = (tensor.storage_offset() + math.prod(layout.dims)) * tensor.itemsize
    return bool(
        _is_dense(layout.dims, tensor.stride())
        and tensor.device == layout.device
        and not tensor._is_zerotensor()
        and end <= tensor.untyped_storage().nbytes()
    )


def _copied_into(padded: Any, tensor: Any) -> Any:
    _corner(padded, tensor.shape).copy_(tensor)
    return padded


def _enlarged(tensor: Any, layout: Layout) -> Any:
    if _lies_in_padding(tensor, layout):
        return _corner(tensor, layout.dims)
    return _copied_into(layout.empty(), tensor)


def _tamely_enlarged(tensor: Any, layout: Layout) -> Any:
    if _lies_in_padding(tensor, layout) and is_stamped(tensor):
        return _corner(tensor, layout.dims)
    return _copied_into(layout.zeros(), tensor)


class _Numbers:
    """What the traced numbers and tensors come to, for one call's symbols."""

    def __init__(self, padder: Padder, symbols: dict[Any, Any], kinds: Sequence[Any]) -> None:
        self._padder, self._symbols = padder, symbols
        self._known: dict[Any, Any] = {}
        self.layouts = [
            Layout(x.dtype, tuple(map(self.of, x.shape)), tuple(map(self.of, x.stride())), x.device)
            for x in kinds
        ]

    def of(self, x: Any) -> Any:
        if not isinstance(x, SYMBOLIC):
            return x
        if (key := x.node._expr) not in self._known:
            self._known[key] = x.node.pytype(self._padder.expression(x).xreplace(self._symbols))
        return self._known[key]


class PaddedPlan:
    """`symbols` vary from call to call, and those of them that are sizes have `bounds`.

    `arguments` are those of the first call, which show what a forward pass will have left tame.
    """

    def __init__(
        self,
        module: GraphModule,
        exact: dict[Any, int],
        bounds: dict[Any, int],
        symbols: Sequence[Any],
        arguments: Sequence[Any],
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
        self._tame = {
            x
            for x, layout in self._inputs.items()
            if self._is_padded[x]
            and _lies_in_padding(given := arguments[self._positions[x]], layout)
            and is_stamped(given)
        }
        self._enlargements = [
            (i, layout, x in self._tame)
            for i, (x, layout) in enumerate(self._inputs.items())
            if self._is_padded[x]
        ]
        self._tensor_positions = [self._positions[node] for node in self._inputs]
        self._sort_into_kinds()
        padded = self._trace(module)
        self._check_lowerings(padded)
        self._run = compile(padded)
        self._numbers = functools.lru_cache(1024)(self._numbers_for)

    def _sort_into_kinds(self) -> None:
        """Layers repeat, so a call has few different layouts to work out."""
        numbers: dict[Any, int] = {}
        self._kinds: list[Any] = []
        self._kind_of: dict[Node, int] = {}
        for node in self._made:
            x = node.meta["val"]
            key = x.dtype, x.device, *map(self._padder.expression, (*x.shape, *x.stride()))
            self._kind_of[node] = numbers.setdefault(key, len(numbers))
            if len(numbers) > len(self._kinds):
                self._kinds.append(x)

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
            inputs = {
                node: Array(
                    x, self._padder.sizes_of(node.meta["val"]), Contents(node in self._tame)
                )
                for node, x in zip(self._inputs, tensors, strict=True)
            }
            made = self._padder.run(module, inputs, self._made)
            self._tame |= {
                node
                for node, x in zip(self._made, made, strict=True)
                if x.contents and len(self._padder.factors(x.sizes)) == len(x.sizes)
            }
            return [with_padding_last(self._padder, x) for x in made]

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

    def _numbers_for(self, values: tuple[int, ...]) -> _Numbers | None:
        """None if a condition fails."""
        symbols = dict(zip(self._symbols, map(sympy.Integer, values), strict=True))
        if not all(condition.xreplace(symbols) for condition in self._padder.conditions):
            return None
        return _Numbers(self._padder, symbols, self._kinds)

    def __call__(self, arguments: list[Any], symbols: dict[Any, int]) -> Any:
        values = tuple(symbols[symbol] for symbol in self._symbols)
        numbers: Any = self._numbers(values)
        tensors = list(map(arguments.__getitem__, self._tensor_positions))
        # The run frees the others as it goes.
        shown = {node: arguments[self._positions[node]] for node in self._shared}
        arguments.clear()
        for i, layout, is_tame in self._enlargements:
            tensors[i] = (_tamely_enlarged if is_tame else _enlarged)(tensors[i], layout)
        tensors += self._scalars(values)
        made = dict(zip(self._made, self._run(tensors), strict=True))
        return map_arg(self._results, functools.partial(self._result, made, shown, numbers))

    def _result(
        self, made: dict[Node, Any], shown: dict[Node, Any], numbers: _Numbers, node: Node
    ) -> Any:
        if SAVED not in node.meta or node not in made:
            return self._shown(made, shown, numbers, node)
        if node in self._tame:
            stamp_as_tame(made[node])
        dims = numbers.layouts[self._kind_of[node]].dims
        return _corner(made[node], dims) if self._is_padded[node] else made[node]

    def _shown(
        self, made: dict[Node, Any], shown: dict[Node, Any], numbers: _Numbers, node: Node
    ) -> Any:
        """As it was traced."""
        if node in shown:
            return shown[node]
        if isinstance(traced := node.meta["val"], SYMBOLIC | int | float):
            return numbers.of(traced)
        if node not in made or base_of(node) is not node:
            operand = functools.partial(self._shown, made, shown, numbers)
            args, kwargs = map_arg((node.args, node.kwargs), operand)
            shown[node] = node.target(*args, **kwargs)
        elif self._is_padded[node]:
            layout = numbers.layouts[self._kind_of[node]]
            shown[node] = layout.copy_of(_corner(made[node], layout.dims))
        else:
            shown[node] = numbers.layouts[self._kind_of[node]].holding(made[node])
        return shown[node]
