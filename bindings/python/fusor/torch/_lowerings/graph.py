"""The builder that rules use, and the table of rules.

A rule takes the builder and then the operator's arguments, with a value for each tensor. It may
return a wider type than the operator does.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy
import torch

from fusor import Builder, Shape, Value
from fusor._shape import DTYPES
from fusor.torch._bounds import Bounds, Requirement
from fusor.torch._layout import Layout
from fusor.torch._numbers import Number

Rule = TypeVar("Rule", bound=Callable[..., Any])
RULES: dict[Any, Callable[..., Any]] = {}
_REARRANGING = ("broadcast", "reshape", "reverse", "slice", "transpose")
# PyTorch converts a float to these through a wider integer, so the result wraps.
_WRAPS_THROUGH = {"u8": "s64", "s8": "s32", "s16": "s32", "u16": "s32"}


class Unsupported(Exception):
    """A rule cannot take these arguments, and says why."""


def lowers(names: str) -> Callable[[Rule], Rule]:
    """Each name is like "add.Tensor", "relu" for the default overload, or "prims::iota"."""

    def register(rule: Rule) -> Rule:
        for name in names.split():
            space, _, name = name.rpartition("::")
            packet, _, overload = name.partition(".")
            op = getattr(getattr(torch.ops, space or "aten"), packet)
            RULES[getattr(op, overload or "default")] = rule
        return rule

    return register


def is_float(type: str) -> bool:
    return "f" in type


def is_complex(type: str) -> bool:
    return type[0] == "c"


def wide(type: str) -> str:
    """The type that PyTorch does arithmetic in."""
    return "f32" if type in ("f16", "bf16") else type


def refuse_empty(*values: Value) -> None:
    if any(0 in x.shape.dims for x in values):
        raise Unsupported("it has an empty tensor")


def axes(x: Value, dims: int | Sequence[int] | None) -> list[int]:
    """PyTorch's list of dimensions: it counts back from the end, and an empty one means all."""
    rank = len(x.shape.dims)
    listed = [dims] if isinstance(dims, int) else dims or range(rank)
    return sorted({d % rank for d in listed}) if rank else []


class HloGraph(Builder):
    # Of the operator in hand: the layouts of its result and arguments, and which results are read.
    result: Any
    layouts: Sequence[Any]
    used: set[int]

    def __init__(self) -> None:
        super().__init__()
        self.checks: list[tuple[Value, Bounds]] = []
        # The least and the greatest element that some arrays of integers may have.
        self.limits: dict[Value, tuple[int, int]] = {}

    def apply(self, opcode: str, *operands: Value, **attributes: Any) -> Value:
        value: Value = self.hlo(opcode, *operands, **attributes)
        if opcode in _REARRANGING and operands[0] in self.limits:
            self.limits[value] = self.limits[operands[0]]
        return value

    def stand_ins(self) -> list[Any]:
        """For the operator's arguments, as far as `torch.result_type` cares."""

        def stand_in(x: Any) -> Any:
            if isinstance(x, Number):
                return x.example
            is_tensor = isinstance(x, Layout)
            return torch.empty([0] * bool(x.dims), dtype=x.dtype, device="meta") if is_tensor else x

        return [*map(stand_in, self.layouts)]

    def literal(self, array: Any) -> Value:
        value = self.constant(array)
        if array.dtype.kind == "i":
            self.limits[value] = int(array.min()), int(array.max())
        return value

    def check(self, index: Value, bounds: Bounds) -> None:
        """Makes the segment fail if an element is out of bounds."""
        is_proven = index in self.limits and all(end in bounds.valid for end in self.limits[index])
        if not is_proven and 0 not in index.shape.dims:
            self.checks.append((self.convert(index, "s64"), bounds))
            self.limits[index] = bounds.valid.start, bounds.valid.stop - 1

    def require(self, condition: Value, requirement: Requirement) -> None:
        self.check(self.apply("not", condition), requirement)

    def convert(self, x: Value | float, type: str) -> Value:
        if not isinstance(x, Value):
            with numpy.errstate(all="ignore"):
                return self.constant(numpy.array(x).astype(DTYPES[type]))
        shape = Shape(type, x.shape.dims)
        if x.shape == shape:
            return x
        if x.shape.type == "pred":
            # In HLO a product with a converted pred is a select, which would hide a NaN.
            return self.select(x, self.like(1, shape), 0)
        if is_float(x.shape.type) and type in _WRAPS_THROUGH:
            x = self.convert(x, _WRAPS_THROUGH[type])
        return self.apply("convert", x, shape=shape)

    def spread(self, x: Value, dims: Sequence[int], places: Sequence[int]) -> Value:
        """Dimension i of `x` becomes dimension `places[i]`."""
        return self.apply(
            "broadcast", x, dimensions=list(places), shape=Shape(x.shape.type, tuple(dims))
        )

    def expand(self, x: Value, dims: Sequence[int]) -> Value:
        """By NumPy's rules."""
        if x.shape.dims == tuple(dims):
            return x
        first = len(dims) - len(x.shape.dims)
        kept = [d for d, size in enumerate(x.shape.dims, first) if size == dims[d]]
        return self.spread(self.reshape(x, [dims[d] for d in kept]), dims, kept)

    def like(self, x: Value | float, shape: Shape) -> Value:
        return self.expand(self.convert(x, shape.type), shape.dims)

    def reshape(self, x: Value, dims: Sequence[int]) -> Value:
        shape = Shape(x.shape.type, tuple(dims))
        return x if shape == x.shape else self.apply("reshape", x, shape=shape)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        order = list(order)
        return x if order == sorted(order) else self.apply("transpose", x, dimensions=order)

    def untranspose(self, x: Value, order: Sequence[int]) -> Value:
        return self.transpose(x, [order.index(d) for d in range(len(order))])

    def iota(self, dims: Sequence[int], along: int, type: str = "s64") -> Value:
        return self.apply("iota", iota_dimension=along, shape=Shape(type, tuple(dims)))

    def compare(self, direction: str, x: Value, y: Value | float) -> Value:
        return self.apply("compare", x, self.like(y, x.shape), direction=direction)

    def select(self, condition: Value, x: Value, y: Value | float) -> Value:
        return self.apply("select", condition, x, self.like(y, x.shape))

    def where(self, condition: Value, number: float, y: Value) -> Value:
        return self.select(condition, self.like(number, y.shape), y)

    def binary(self, opcode: str, x: Value, y: Value | float) -> Value:
        return self.apply(opcode, x, self.like(y, x.shape))

    def clamp(self, x: Value, low: Value | float, high: Value | float) -> Value:
        return self.binary("minimum", self.binary("maximum", x, low), high)

    def is_nan(self, x: Value) -> Value:
        return self.compare("NE", x, x)

    def conjugate(self, x: Value) -> Value:
        if not is_complex(x.shape.type):
            return x
        return self.apply("complex", self.apply("real", x), -self.apply("imag", x))

    def move(self, x: Value, source: int, target: int) -> Value:
        """As `torch.movedim`."""
        order = list(range(len(x.shape.dims)))
        order.insert(target % len(order), order.pop(source))
        return self.transpose(x, order)

    def flatten(self, x: Value) -> Value:
        return self.reshape(x, [math.prod(x.shape.dims)])

    def take(self, x: Value, dim: int, index: Value) -> Value:
        """As `torch.gather`, but it clamps. The other dimensions are the same in both."""
        if 0 in x.shape.dims:
            return self.like(0, Shape(x.shape.type, index.shape.dims))
        others = [d for d in range(len(x.shape.dims)) if d != dim % len(x.shape.dims)]
        return self.apply(
            "gather",
            x,
            index,
            collapsed_slice_dims=axes(x, dim),
            start_index_map=axes(x, dim),
            operand_batching_dims=others,
            start_indices_batching_dims=others,
            index_vector_dim=len(x.shape.dims),
            slice_sizes=[1] * len(x.shape.dims),
        )

    def slice(self, x: Value, dim: int, start: int, stop: int, step: int = 1) -> Value:
        ranges = [f"[0:{size}]" for size in x.shape.dims]
        ranges[dim] = f"[{start}:{stop}:{step}]"
        return self.apply("slice", x, slice=ranges)

    def pad(self, x: Value, fill: float, edges: dict[int, Sequence[int]]) -> Value:
        """Each dimension's edges are the padding before, after, and perhaps between."""
        spelled = ["_".join(map(str, edges.get(d, (0, 0)))) for d in range(len(x.shape.dims))]
        return self.apply("pad", x, self.convert(fill, x.shape.type), padding="x".join(spelled))

    def identity(self, opcode: str, type: str) -> Value:
        if opcode in ("maximum", "minimum") and type != "pred":
            limits = None if is_float(type) else numpy.iinfo(DTYPES[type])
            low, high = (limits.min, limits.max) if limits else (-numpy.inf, numpy.inf)
            return self.convert(low if opcode == "maximum" else high, type)
        return self.convert(int(opcode in ("multiply", "and", "minimum")), type)

    def reduce(self, opcode: str, x: Value, dims: Sequence[int]) -> Value:
        start = self.identity(opcode, x.shape.type)
        return self.apply("reduce", x, start, dimensions=list(dims), to_apply=opcode)

    def running(self, opcode: str, x: Value, dim: int) -> Value:
        """Each element folded with those before it."""
        if math.prod(x.shape.dims) <= 1:
            return x
        sizes = [size if d in axes(x, dim) else 1 for d, size in enumerate(x.shape.dims)]
        window = f"{{size={'x'.join(map(str, sizes))} pad={'x'.join(f'{n - 1}_0' for n in sizes)}}}"
        start = self.identity(opcode, x.shape.type)
        return self.apply("reduce-window", x, start, window=window, to_apply=opcode)
