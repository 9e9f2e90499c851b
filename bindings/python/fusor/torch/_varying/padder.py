"""Traces a graph again, on padded tensors of constant sizes."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import sympy
import torch
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.fx.node import map_aggregate, map_arg
from torch.utils._pytree import tree_leaves
from torch.utils._sympy import functions

from fusor.torch._eager import SYMBOLIC
from fusor.torch._merged_sizes import Merged, Size, spread_sizes
from fusor.torch._nodes import aten, is_mutation, is_view
from fusor.torch._numbers import takes_as_argument
from fusor.torch._varying.contents import Contents, contents_after, worth_masking

Rule = TypeVar("Rule", bound=Callable[..., Any])

# By the op's name. Each takes the padder and then the op's arguments: an Array for each tensor,
# and an expression for each number that varies. A result may come in a pair with its Contents.
RULES: dict[str, Callable[..., Any]] = {}
# The key under which a padded node has the node that it stands for.
ORIGIN = "origin"
_KEPT_META = ("stack_trace", "nn_module_stack", "fwd_nn_module_stack", "original_aten")
_FOLDS: list[tuple[Any, Callable[[Any, Any], Any]]] = [
    (sympy.Add, operator.add),
    (sympy.Mul, operator.mul),
    (functions.FloorDiv, operator.floordiv),
    ((sympy.Mod, functions.Mod, functions.PythonMod), operator.mod),
    ((sympy.Max, functions.Max), torch.maximum),
    ((sympy.Min, functions.Min), torch.minimum),
    ((functions.IntTrueDiv, functions.FloatTrueDiv), lambda a, b: a.double() / b.double()),
    (functions.FloatPow, torch.pow),
]


class Unpaddable(Exception):
    """The graph needs its exact sizes, and this says why."""


def pads(names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), rule))
        return rule

    return register


@dataclass(frozen=True)
class Array:
    tensor: Any
    sizes: tuple[Size, ...]
    contents: Contents = Contents.ANYTHING

    def varies(self, dim: int) -> bool:
        return bool(self.sizes and self.sizes[dim].free_symbols)

    def varying(self, dims: Iterable[int] | None = None) -> list[int]:
        """Among those dimensions, or among all."""
        every = range(len(self.sizes))
        return [d % len(every) for d in (every if dims is None else dims) if self.varies(d)]


class Padder:
    # The one in hand.
    _node: Node

    def __init__(self, exact: dict[Any, int], bounds: dict[Any, int], device: torch.device) -> None:
        self._exact, self._bounds = (
            {symbol: sympy.Integer(n) for symbol, n in each.items()} for each in (exact, bounds)
        )
        self.device = device
        # The scalar tensor of each symbol that varies, and of the expressions made from those.
        self.scalars: dict[Any, Any] = {}
        self.bound = functools.cache(self._bound)
        # What a call's numbers must meet, for the padded graph to be right.
        self.conditions: set[Any] = set()
        # Tracing takes a millisecond for each op.
        self._masks = functools.cache(self._real_places)
        self._fills = functools.cache(lambda n, t, at: torch.full((), n, dtype=t, device=at))
        self._spread: Merged = {}
        self._expressions: dict[Any, Size] = {}

    @property
    def op(self) -> Any:
        return self._node.target

    @property
    def result(self) -> Any:
        """As it was first traced."""
        return self._node.meta.get("val")

    def is_read(self, result: int) -> bool:
        return any(user.args[1] == result and user.users for user in self._node.users)

    @property
    def takes_any_numbers(self) -> bool:
        """Whether the op needs no check and has no special case, for those that vary."""
        return all(
            takes_as_argument(self._node, x)
            for x in self._node.args + tuple(self._node.kwargs.values())
            if isinstance(x, Node) and isinstance(x.meta.get("val"), SYMBOLIC)
            if self.expression(x.meta["val"]).free_symbols
        )

    def expression(self, number: Any) -> Size:
        if not isinstance(number, SYMBOLIC):
            return sympy.sympify(number)
        if (key := number.node._expr) not in self._expressions:
            self._expressions[key] = number.node.expr.xreplace(self._exact)
        return self._expressions[key]

    def sizes_of(self, traced: Any) -> tuple[Size, ...]:
        return tuple(map(self.expression, traced.shape))

    def _bound(self, size: Size) -> int:
        if not size.free_symbols <= self._bounds.keys():
            raise Unpaddable(f"the size {size} has no bound")
        bound = int(size.xreplace(self._bounds))
        if bound < 0:
            raise Unpaddable(f"the size {size} shrinks as another grows")
        self.conditions.add(sympy.Le(size, bound))
        return bound

    def dims_of(self, traced: Any) -> list[int]:
        return [*map(self.bound, self.sizes_of(traced))]

    @property
    def dims(self) -> list[int]:
        return self.dims_of(tree_leaves(self.result)[0])

    def value(self, number: Any) -> Any:
        """A Python number if it is constant, and otherwise a scalar tensor."""
        if not isinstance(number, sympy.Basic):
            return number
        if number.is_number:
            return int(number) if number.is_Integer else float(number)
        if number not in self.scalars:
            self.scalars[number] = self._compute(number)
        return self.scalars[number]

    def scalar(self, number: Any) -> Any:
        """Always a tensor."""
        value = self.value(number)
        if isinstance(value, torch.Tensor):
            return value
        dtype = torch.float64 if isinstance(value, float) else torch.int64
        return torch.full((), value, dtype=dtype, device=self.device)

    def _compute(self, number: Size) -> Any:
        if isinstance(number, functions.ToFloat):
            return self.scalar(number.args[0]).double()
        if isinstance(number, sympy.Pow) and number.exp.is_Integer and number.exp > 0:
            return self.scalar(number.base) ** int(number.exp)
        for kind, combine in _FOLDS:
            if isinstance(number, kind):
                return functools.reduce(combine, map(self.scalar, number.args))
        raise Unpaddable(f"it cannot compute {number}")

    def positions(self, count: int, dim: int = 0, rank: int = 1) -> Any:
        """0, 1, 2... along one of several dimensions."""
        return torch.arange(count, device=self.device).view(_along(count, dim, rank))

    def factors(self, sizes: Iterable[Size]) -> list[Size]:
        """Of a tensor with the same memory, in which all padding is at a dimension's end."""
        return [factor for size in sizes for factor in self._spread.get(size, [size])]

    def _real_places(self, size: Size, count: int, dim: int, rank: int) -> Any:
        if not (factors := self._spread.get(size)):
            return self.positions(count, dim, rank) < self.value(size)
        pairs = enumerate(zip(factors, map(self.bound, factors), strict=True))
        masks = [self._masks(n, bound, d, len(factors)) for d, (n, bound) in pairs]
        return functools.reduce(operator.and_, masks).view(_along(count, dim, rank))

    def is_real(self, x: Array, dim: int) -> Any:
        return self._masks(x.sizes[dim], x.tensor.shape[dim], dim % len(x.sizes), len(x.sizes))

    def masked(self, x: Array, fill: Any = 0, dims: Iterable[int] | None = None) -> Any:
        """With `fill` in the padding of those dimensions, or of all."""
        is_masked = x.contents is Contents.ZEROS and fill == 0
        masks = [] if is_masked else [self.is_real(x, d) for d in x.varying(dims)]
        if not masks:
            return x.tensor
        mask = functools.reduce(operator.and_, masks)
        return aten.where.self(mask, x.tensor, self._fills(fill, x.tensor.dtype, x.tensor.device))

    def tamed(self, x: Array, dims: Iterable[int] | None = None) -> Any:
        return x.tensor if x.contents >= Contents.TAME else self.masked(x, 0, dims)

    def run(
        self, module: GraphModule, inputs: dict[Node, Array], wanted: Sequence[Node]
    ) -> list[Array]:
        values: dict[Node, Any] = dict(inputs)
        traced, is_wanted = get_proxy_mode().tracer.graph, set(wanted)
        self._spread = spread_sizes(module.graph, self.sizes_of)
        masks = worth_masking(module.graph, lambda x: self.sizes_of(x.meta["val"])[0].free_symbols)
        for node in module.graph.nodes:
            if node.op != "output" and node not in values:
                values[node] = self._visit(module, node, values)
                values[node] = self._with_contents(node, values, is_masked=node in masks)
            # A rule may have returned its operand, where the op had new memory.
            if node in is_wanted and not is_view(node) and not is_mutation(node):
                values[node] = replace(values[node], tensor=values[node].tensor.clone())
            kept = {key: x for key, x in node.meta.items() if key in _KEPT_META or "fusor" in key}
            for new in itertools.takewhile(lambda x: ORIGIN not in x.meta, reversed(traced.nodes)):
                new.meta |= kept | {ORIGIN: node}
        return [values[node] for node in wanted]

    def _with_contents(self, node: Node, values: dict[Node, Any], is_masked: bool) -> Any:
        if is_masked:
            return Array(self.masked(values[node]), values[node].sizes, Contents.ZEROS)
        contents = contents_after(
            node,
            lambda x: getattr(values[x], "contents", Contents.ANYTHING),
            lambda x: self.factors(self.sizes_of(x.meta["val"])),
        )
        return replace(values[node], contents=contents) if contents else values[node]

    def _visit(self, module: GraphModule, node: Node, values: dict[Node, Any]) -> Any:
        op, result = node.target, node.meta.get("val")
        if op is aten._local_scalar_dense.default and node.users:
            raise Unpaddable("it reads a number from a tensor")
        if isinstance(result, SYMBOLIC | int | float):
            number = self.expression(result)
            return self.value(number) if number.is_number else number
        if node.op == "get_attr":
            return operator.attrgetter(op)(module)
        if node.op == "placeholder" or op is aten._assert_tensor_metadata.default:
            return result
        args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
        if op is operator.getitem:
            return args[0][args[1]]
        self._node = node
        return self._wrapped(self._rule_for(args, kwargs)(self, *args, **kwargs), result)

    def varies(self, node: Node) -> bool:
        tensors = filter(torch.is_tensor, tree_leaves(node.meta.get("val")))
        return any(size.free_symbols for x in tensors for size in self.sizes_of(x))

    def _rule_for(self, *arguments: Any) -> Callable[..., Any]:
        op = self.op
        space = getattr(op, "namespace", "")
        is_known = space in ("aten", "prims", "fusor") or "c10d" in space
        # The memory behind a tensor lies otherwise here.
        if not is_known or "as_strided" in str(op):
            raise Unpaddable(f"{op} needs its exact sizes")
        name = op.overloadpacket.__name__
        results = [self.sizes_of(x) for x in tree_leaves(self.result) if torch.is_tensor(x)]
        numbers = tree_leaves(
            [x.sizes if isinstance(x, Array) else x for x in tree_leaves(arguments)]
        )
        if not any(getattr(x, "free_symbols", None) for x in tree_leaves([results, numbers])):
            # A view may need a copy, since strides are not the traced ones.
            return RULES["view"] if name in ("view", "_unsafe_view") else as_it_is
        if op._schema.is_mutable or not (name in RULES or torch.Tag.pointwise in op.tags):
            raise Unpaddable(f"{op} needs its exact sizes")
        return RULES.get(name, RULES["clone"])

    def _wrapped(self, made: Any, traced: Any) -> Any:
        if isinstance(traced, tuple | list):
            return [self._wrapped(*pair) for pair in zip(made, traced, strict=True)]
        if made is None or not torch.is_tensor(traced):
            return made
        made, contents = made if isinstance(made, tuple) else (made, Contents.ANYTHING)
        tensor = fitted(made, self.dims_of(traced)).to(traced.dtype)
        return Array(tensor, self.sizes_of(traced), contents)


def _along(count: int, dim: int, rank: int) -> list[int]:
    return [count if d == dim % rank else 1 for d in range(rank)]


def as_it_is(p: Padder, *args: Any, **kwargs: Any) -> Any:
    """For an op in which no real element of a result comes from padding."""

    def plain(x: Any) -> Any:
        if isinstance(x, sympy.Basic):
            raise Unpaddable(f"{p.op} needs the value of {x}")
        return x.tensor if isinstance(x, Array) else x

    args, kwargs = map_aggregate((args, kwargs), plain)
    return p.op(*args, **kwargs)


def fitted(tensor: Any, dims: Sequence[int]) -> Any:
    """With more or less padding. Two sizes that are equal may have different bounds."""
    if list(tensor.shape) == list(dims):
        return tensor
    pairs = zip(reversed(tensor.shape), reversed(dims), strict=True)
    return aten.constant_pad_nd(tensor, [edge for old, new in pairs for edge in (0, new - old)])


def broadcast_to(x: Array, dims: Sequence[int]) -> Any:
    """Fitted to the last of `dims`, but for its dimensions of size 1."""
    pairs = zip(x.sizes, dims[len(dims) - len(x.sizes) :], strict=True)
    return fitted(x.tensor, [1 if size == 1 else dim for size, dim in pairs])


def needs_constant(p: Padder, x: Array, dims: Iterable[int]) -> None:
    if x.varying(dims):
        raise Unpaddable(f"{p.op} works along a size that varies")


def take(x: Any, dim: int, positions: Any) -> Any:
    """It clamps them."""
    return aten._unsafe_index(x, [None] * (dim % x.dim()) + [positions.clamp(0, x.shape[dim] - 1)])
