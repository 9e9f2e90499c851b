"""Reading and writing at positions that tensors give."""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy

from fusor import Shape, Value
from fusor.torch._bounds import Bounds, Requirement
from fusor.torch._lowerings.graph import HloGraph, Unsupported, axes, lowers


class Positions:
    """Index tensors for some dimensions of an array. A selection is [positions..., the rest...].

    Along a `batch` dimension, a position in the indices is the same position in the array.
    """

    def __init__(
        self, g: HloGraph, x: Value, indices: dict[int, Value], batch: Sequence[int] = ()
    ) -> None:
        if not indices or not x.shape.dims:
            raise Unsupported("it indexes no dimension")
        if any(index.shape.type in ("pred", "u8") for index in indices.values()):
            raise Unsupported("it indexes with a mask")
        self.g, self.x, self.indexed, self.batch = g, x, list(indices), list(batch)
        self.dims = numpy.broadcast_shapes(*(index.shape.dims for index in indices.values()))
        self.chosen = {*indices, *batch}
        self.rest = [size for d, size in enumerate(x.shape.dims) if d not in self.chosen]
        self.window = range(len(self.dims), len(self.dims) + len(self.rest))
        columns = []
        for d, index in indices.items():
            index = g.like(index, Shape("s64", self.dims))
            index = g.select(g.compare("LT", index, 0), index + x.shape.dims[d], index)
            columns.append(g.reshape(index, [*self.dims, 1]))
        self.starts = g.apply("concatenate", *columns, dimensions=[len(self.dims)])

    def of(self, other: Value) -> "Positions":
        """The same, in another array of that size."""
        twin = copy.copy(self)
        twin.x = other
        return twin

    def order(self) -> list[int]:
        """Adjacent indices put their dimensions where they stood, as in NumPy."""
        first, count = self.indexed[0], len(self.indexed)
        before = first if self.indexed == list(range(first, first + count)) else 0
        return [*self.window[:before], *range(len(self.dims)), *self.window[before:]]

    def read(self) -> Value:
        sizes = [1 if d in self.chosen else size for d, size in enumerate(self.x.shape.dims)]
        return self.g.apply(
            "gather",
            self.x,
            self.starts,
            offset_dims=self.window,
            collapsed_slice_dims=self.indexed,
            start_index_map=self.indexed,
            operand_batching_dims=self.batch,
            start_indices_batching_dims=self.batch,
            index_vector_dim=len(self.dims),
            slice_sizes=sizes,
        )

    def write(self, updates: Value, opcode: str) -> Value:
        return self.g.apply(
            "scatter",
            self.x,
            self.starts,
            self.g.convert(updates, self.x.shape.type),
            update_window_dims=self.window,
            inserted_window_dims=self.indexed,
            scatter_dims_to_operand_dims=self.indexed,
            input_batching_dims=self.batch,
            scatter_indices_batching_dims=self.batch,
            index_vector_dim=len(self.dims),
            to_apply=opcode,
        )


def _listed(g: HloGraph, x: Value, indices: Sequence[Value | None]) -> Positions:
    return Positions(g, x, {d: index for d, index in enumerate(indices) if index is not None})


def _check_each(g: HloGraph, op: str, x: Value, indices: Sequence[Value | None]) -> None:
    pairs = list(itertools.zip_longest(x.shape.dims, indices))
    if (0, None) not in pairs:  # Eager does not look at the indices of an empty selection.
        for size, index in pairs:
            if index is not None:
                g.check(index, Bounds(op, size, wraps=True))


@lowers("fusor::checked_index")
def checked_index(g: HloGraph, index: Value, op: str, size: int, wraps: bool) -> Value:
    g.check(index, Bounds(op, size, wraps))
    return index


@lowers("_unsafe_index.Tensor")
def unchecked_index(g: HloGraph, x: Value, indices: Sequence[Value | None]) -> Value:
    positions = _listed(g, x, indices)
    return g.transpose(positions.read(), positions.order())


@lowers("index.Tensor")
def index(g: HloGraph, x: Value, indices: Sequence[Value | None]) -> Value:
    _check_each(g, "index", x, indices)
    return unchecked_index(g, x, indices)


@lowers("_unsafe_index_put")
def unchecked_index_put(
    g: HloGraph, x: Value, indices: Sequence[Value | None], values: Value, accumulate: bool = False
) -> Value:
    positions = _listed(g, x, indices)
    dims, order = [*positions.dims, *positions.rest], positions.order()
    values = g.reshape(values, values.shape.dims[max(len(values.shape.dims) - len(dims), 0) :])
    values = g.untranspose(g.expand(values, [dims[d] for d in order]), order)
    return positions.write(values, "add" if accumulate else "second")


def _put_under_mask(
    g: HloGraph, x: Value, first: int, mask: Value, values: Value, accumulate: bool = False
) -> Value:
    dims, end = x.shape.dims, first + len(mask.shape.dims)
    if dims[first:end] != mask.shape.dims or 0 in (*dims, *values.shape.dims):
        raise Unsupported("its mask does not fit, or it has an empty tensor")
    rank = len(dims) - (end - first) + 1
    values = g.reshape(values, ((1,) * rank + values.shape.dims)[-rank:])
    count = values.shape.dims[first]
    merged = [*dims[:first], math.prod(mask.shape.dims), *dims[end:]]
    if count > 1:
        ranks = g.running("add", g.convert(g.flatten(mask), "s64"), 0)
        fits = Requirement(
            "index_put", complaint=f"the mask must choose {count} places", is_catchable=True
        )
        g.require(g.compare("EQ", g.slice(ranks, 0, merged[first] - 1, merged[first]), count), fits)
        values = unchecked_index(g, values, [None] * first + [g.binary("maximum", ranks - 1, 0)])
    values = g.reshape(g.like(values, Shape(x.shape.type, tuple(merged))), dims)
    return g.select(
        g.spread(mask, dims, range(first, end)), x + values if accumulate else values, x
    )


@lowers("index_put")
def index_put(g: HloGraph, x: Value, indices: Sequence[Value | None], *rest: Any) -> Value:
    given = [(d, index) for d, index in enumerate(indices) if index is not None]
    if len(given) == 1 and given[0][1].shape.type == "pred":
        return _put_under_mask(g, x, *given[0], *rest)
    _check_each(g, "index_put", x, indices)
    return unchecked_index_put(g, x, indices, *rest)


def check_along(g: HloGraph, op: str, x: Value, dim: int, chosen: Value) -> None:
    g.check(chosen, Bounds(op, x.shape.dims[dim] if x.shape.dims else 1))


@lowers("index_select")
def index_select(g: HloGraph, x: Value, dim: int, chosen: Value) -> Value:
    check_along(g, "index_select", x, dim, chosen)
    x = g.reshape(x, x.shape.dims or [1])
    return g.reshape(unchecked_index(g, x, [None] * axes(x, dim)[0] + [chosen]), g.result.dims)


@lowers("embedding")
def embedding(g: HloGraph, table: Value, rows: Value, *_: Any) -> Value:
    check_along(g, "embedding", table, 0, rows)
    return unchecked_index(g, table, [rows])


def along(g: HloGraph, op: str, x: Value, dim: int, chosen: Value) -> Positions:
    """A scalar counts as a vector."""
    x, chosen = (g.reshape(each, each.shape.dims or [1]) for each in (x, chosen))
    dims = chosen.shape.dims
    if len(dims) != len(x.shape.dims):
        raise Unsupported("its index has another rank")
    check_along(g, op, x, dim, chosen)
    (dim,) = axes(x, dim)
    batch = [d for d, size in enumerate(dims) if d != dim and size == x.shape.dims[d]]
    others = (d for d in range(len(dims)) if d not in batch)
    return Positions(g, x, {d: chosen if d == dim else g.iota(dims, d) for d in others}, batch)


@lowers("gather")
def gather(g: HloGraph, x: Value, dim: int, chosen: Value, **_: Any) -> Value:
    if 0 in chosen.shape.dims:
        return g.like(0, g.result.shape)
    return g.reshape(along(g, "gather", x, dim, chosen).read(), g.result.dims)
