"""Reading and writing at positions that tensors give."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy

from fusor import Shape, Value
from fusor.torch._bounds import Bounds
from fusor.torch._lowerings.graph import HloGraph, Unsupported, axes, lowers


class _Positions:
    """Index tensors for some dimensions of an array. A selection is [positions..., the rest...]."""

    def __init__(self, g: HloGraph, x: Value, indices: dict[int, Value]) -> None:
        if not indices or not x.shape.dims:
            raise Unsupported("it indexes no dimension")
        if any(index.shape.type in ("pred", "u8") for index in indices.values()):
            raise Unsupported("it indexes with a mask")
        self.g, self.x, self.indexed = g, x, list(indices)
        self.dims = numpy.broadcast_shapes(*(index.shape.dims for index in indices.values()))
        self.rest = [size for d, size in enumerate(x.shape.dims) if d not in indices]
        self.window = range(len(self.dims), len(self.dims) + len(self.rest))
        columns = []
        for d, index in indices.items():
            index = g.like(index, Shape("s64", self.dims))
            index = g.select(g.compare("LT", index, 0), index + x.shape.dims[d], index)
            columns.append(g.reshape(index, [*self.dims, 1]))
        self.starts = g.apply("concatenate", *columns, dimensions=[len(self.dims)])

    def order(self) -> list[int]:
        """Adjacent indices put their dimensions where they stood, as in NumPy."""
        first, count = self.indexed[0], len(self.indexed)
        before = first if self.indexed == list(range(first, first + count)) else 0
        return [*self.window[:before], *range(len(self.dims)), *self.window[before:]]

    def read(self) -> Value:
        sizes = [1 if d in self.indexed else size for d, size in enumerate(self.x.shape.dims)]
        return self.g.apply(
            "gather",
            self.x,
            self.starts,
            offset_dims=self.window,
            collapsed_slice_dims=self.indexed,
            start_index_map=self.indexed,
            index_vector_dim=len(self.dims),
            slice_sizes=sizes,
        )

    def write(self, updates: Value, adds: bool) -> Value:
        return self.g.apply(
            "scatter",
            self.x,
            self.starts,
            self.g.convert(updates, self.x.shape.type),
            update_window_dims=self.window,
            inserted_window_dims=self.indexed,
            scatter_dims_to_operand_dims=self.indexed,
            index_vector_dim=len(self.dims),
            to_apply="add" if adds else "second",
        )


def _listed(g: HloGraph, x: Value, indices: Sequence[Value | None]) -> _Positions:
    return _Positions(g, x, {d: index for d, index in enumerate(indices) if index is not None})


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
    return positions.write(
        g.untranspose(g.expand(values, [dims[d] for d in order]), order), accumulate
    )


@lowers("index_put")
def index_put(g: HloGraph, x: Value, indices: Sequence[Value | None], *rest: Any) -> Value:
    _check_each(g, "index_put", x, indices)
    return unchecked_index_put(g, x, indices, *rest)


def _check_along(g: HloGraph, op: str, x: Value, dim: int, chosen: Value) -> None:
    g.check(chosen, Bounds(op, x.shape.dims[dim] if x.shape.dims else 1))


@lowers("index_select")
def index_select(g: HloGraph, x: Value, dim: int, chosen: Value) -> Value:
    _check_along(g, "index_select", x, dim, chosen)
    indices = [chosen if d in axes(x, dim) else None for d in range(len(x.shape.dims))]
    return g.reshape(unchecked_index(g, x, indices), g.result.dims)


@lowers("embedding")
def embedding(g: HloGraph, table: Value, rows: Value, *_: Any) -> Value:
    _check_along(g, "embedding", table, 0, rows)
    return unchecked_index(g, table, [rows])


def _along(g: HloGraph, op: str, x: Value, dim: int, chosen: Value) -> _Positions:
    dims, along = chosen.shape.dims, axes(x, dim)
    if len(dims) != len(x.shape.dims):
        raise Unsupported("its index has another rank")
    _check_along(g, op, x, dim, chosen)
    return _Positions(
        g, x, {d: chosen if d in along else g.iota(dims, d) for d in range(len(dims))}
    )


@lowers("gather")
def gather(g: HloGraph, x: Value, dim: int, chosen: Value, **_: Any) -> Value:
    return _along(g, "gather", x, dim, chosen).read()


@lowers("scatter.value")
def scatter_number(g: HloGraph, x: Value, dim: int, chosen: Value, number: float) -> Value:
    dims = list(x.shape.dims)
    if dims and chosen.shape.dims == (*dims[: axes(x, dim)[0]], 1, *dims[axes(x, dim)[0] + 1 :]):
        # One in each row, as in a loss's gradient, is a comparison and fuses.
        _check_along(g, "scatter", x, dim, chosen)
        is_chosen = g.compare("EQ", g.iota(dims, axes(x, dim)[0]), chosen)
        return g.select(is_chosen, g.like(number, x.shape), x)
    return scatter(g, x, dim, chosen, g.like(number, Shape(x.shape.type, chosen.shape.dims)))


@lowers("scatter.src")
def scatter(
    g: HloGraph, x: Value, dim: int, chosen: Value, source: Value, adds: bool = False
) -> Value:
    positions = _along(g, "scatter_add" if adds else "scatter", x, dim, chosen)
    for d, size in enumerate(chosen.shape.dims):
        source = g.slice(source, d, 0, size)
    return positions.write(source, adds)


@lowers("scatter_add")
def scatter_add(g: HloGraph, x: Value, dim: int, chosen: Value, source: Value) -> Value:
    return scatter(g, x, dim, chosen, source, adds=True)
