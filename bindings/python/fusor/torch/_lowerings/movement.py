"""Views, and the ops that only move elements."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fusor import Shape, Value
from fusor.torch._layout import Layout, extent
from fusor.torch._lowerings.graph import HloGraph, Unsupported, axes, lowers, refuse_empty
from fusor.torch._lowerings.indexing import Positions, unchecked_index


@lowers("view _unsafe_view squeeze squeeze.dim squeeze.dims unsqueeze")
def reshape(g: HloGraph, x: Value, *_: Any) -> Value:
    return g.reshape(x, g.result.dims)


@lowers("permute")
def permute(g: HloGraph, x: Value, order: Sequence[int]) -> Value:
    return g.transpose(x, [d % len(order) for d in order])


@lowers("expand")
def expand(g: HloGraph, x: Value, *_: Any, **__: Any) -> Value:
    return g.expand(x, g.result.dims)


@lowers("prims::broadcast_in_dim")
def broadcast_in_dim(g: HloGraph, x: Value, dims: Sequence[int], places: Sequence[int]) -> Value:
    sizes = dict(zip(places, x.shape.dims, strict=True))
    return g.expand(g.reshape(x, [sizes.get(d, 1) for d in range(len(dims))]), dims)


@lowers("repeat")
def repeat(g: HloGraph, x: Value, counts: Sequence[int]) -> Value:
    dims = (1,) * (len(counts) - len(x.shape.dims)) + x.shape.dims
    pairs = [size for pair in zip(counts, dims, strict=True) for size in pair]
    return g.reshape(g.spread(g.reshape(x, dims), pairs, range(1, len(pairs), 2)), g.result.dims)


@lowers("flip prims::rev")
def flip(g: HloGraph, x: Value, dims: Sequence[int]) -> Value:
    return g.apply("reverse", x, dimensions=axes(x, dims)) if dims else x


def _span(x: Value, dim: int, start: int | None, end: int | None, step: int) -> range:
    return range(x.shape.dims[dim])[start:end:step] or range(0)


@lowers("slice.Tensor")
def narrow(
    g: HloGraph,
    x: Value,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Value:
    span = _span(x, dim, start, end, step)
    return g.slice(x, dim, span.start, min(span.stop, x.shape.dims[dim]), span.step)


@lowers("select.int")
def select(g: HloGraph, x: Value, dim: int, index: int) -> Value:
    index %= x.shape.dims[dim]
    return g.reshape(g.slice(x, dim, index, index + 1), g.result.dims)


def _move_last(g: HloGraph, x: Value, *dims: int) -> Value:
    return g.transpose(x, [*(d for d in range(len(x.shape.dims)) if d not in dims), *dims])


@lowers("diagonal")
def diagonal(g: HloGraph, x: Value, offset: int = 0, rows: int = 0, columns: int = 1) -> Value:
    if 0 in g.result.dims:
        return g.like(0, g.result.shape)
    x = _move_last(g, x, *axes(x, rows), *axes(x, columns))
    *batch, height, width = x.shape.dims
    start = offset if offset >= 0 else -offset * width
    last = start + (g.result.dims[-1] - 1) * (width + 1)
    return g.slice(g.reshape(x, [*batch, height * width]), -1, start, last + 1, width + 1)


@lowers("unfold")
def unfold(g: HloGraph, x: Value, dim: int, size: int, step: int) -> Value:
    if 0 in g.result.dims:
        return g.like(0, g.result.shape)
    if not (dims := x.shape.dims):
        return g.reshape(x, g.result.dims)
    (dim,) = axes(x, dim)
    count = g.result.dims[dim]
    if count > 1 and size > step:
        positions = g.iota((count, size), 0) * step + g.iota((count, size), 1)
        return _move_last(g, unchecked_index(g, x, [None] * dim + [positions]), dim + 1)
    step = step if count > 1 else size
    whole_steps = g.pad(x, 0, {dim: (0, count * step - dims[dim])})
    windows = g.reshape(whole_steps, [*dims[:dim], count, step, *dims[dim + 1 :]])
    return _move_last(g, g.slice(windows, dim + 1, 0, size), dim + 1)


@lowers("slice_scatter")
def slice_scatter(
    g: HloGraph,
    x: Value,
    part: Value,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Value:
    span, (dim,) = _span(x, dim, start, end, step), axes(x, dim)
    if not span:
        return x
    edges = (span[0], x.shape.dims[dim] - 1 - span[-1], step - 1)
    inside = g.pad(g.like(True, Shape("pred", (len(span),))), False, {0: edges})
    padded = g.pad(g.convert(part, x.shape.type), 0, {dim: edges})
    return g.select(g.spread(inside, x.shape.dims, [dim]), padded, x)


@lowers("select_scatter")
def select_scatter(g: HloGraph, x: Value, part: Value, dim: int, index: int) -> Value:
    dims = list(x.shape.dims)
    index, dims[dim] = index % dims[dim], 1
    return slice_scatter(g, x, g.reshape(part, dims), dim, index, index + 1)


@lowers("cat")
def concatenate(g: HloGraph, parts: Sequence[Value], dim: int = 0) -> Value:
    type, dims = g.result.shape
    kept = [g.convert(part, type) for part in parts if math.prod(part.shape.dims)]
    return (
        g.apply("concatenate", *kept, dimensions=[dim % len(dims)])
        if kept
        else g.like(0, g.result.shape)
    )


@lowers("constant_pad_nd")
def pad(g: HloGraph, x: Value, sizes: Sequence[int], value: float = 0) -> Value:
    last = len(x.shape.dims) - 1
    return g.pad(x, value, {last - i // 2: sizes[i : i + 2] for i in range(0, len(sizes), 2)})


def _is_same_memory(stored: Layout, read: Layout) -> bool:
    is_same_size = math.prod(stored.dims) == math.prod(read.dims)
    return stored.is_dense and read.is_dense and stored.offset == read.offset and is_same_size


def _in_memory(g: HloGraph, x: Value, layout: Layout) -> Value:
    return g.flatten(g.transpose(x, layout.order))


def _from_memory(g: HloGraph, memory: Value, layout: Layout) -> Value:
    return g.untranspose(g.reshape(memory, [layout.dims[d] for d in layout.order]), layout.order)


def _addresses(g: HloGraph, stored: Layout, view: Layout) -> Value:
    start = view.offset - stored.offset
    if not stored.is_dense or not 0 <= start <= math.prod(stored.dims) - extent(
        view.dims, view.strides
    ):
        raise Unsupported("it reaches memory outside its tensor")
    steps = (g.iota(view.dims, d) * stride for d, stride in enumerate(view.strides))
    return g.flatten(sum(steps, g.like(start, Shape("s64", view.dims))))


@lowers("as_strided")
def as_strided(g: HloGraph, x: Value, *_: Any) -> Value:
    refuse_empty(x)
    memory = _in_memory(g, x, g.layouts[0])
    if _is_same_memory(g.layouts[0], g.result):
        return _from_memory(g, memory, g.result)
    return g.reshape(g.take(memory, 0, _addresses(g, g.layouts[0], g.result)), g.result.dims)


@lowers("as_strided_scatter")
def as_strided_scatter(
    g: HloGraph,
    x: Value,
    part: Value,
    dims: Sequence[int],
    strides: Sequence[int],
    offset: int | None = None,
) -> Value:
    whole = g.layouts[0]
    written = replace(whole, dims=tuple(dims), strides=tuple(strides))
    written = written if offset is None else replace(written, offset=offset)
    if _is_same_memory(whole, written):
        return _from_memory(g, _in_memory(g, part, written), whole)
    at = Positions(g, _in_memory(g, x, whole), {0: _addresses(g, whole, written)})
    return _from_memory(g, at.write(g.flatten(part), "second"), whole)


@lowers("diagonal_scatter")
def diagonal_scatter(
    g: HloGraph, x: Value, part: Value, offset: int = 0, rows: int = 0, columns: int = 1
) -> Value:
    if 0 in part.shape.dims:
        return x
    dims, (rows,), (columns,) = x.shape.dims, axes(x, rows), axes(x, columns)
    along = rows if offset >= 0 else columns
    part = g.pad(part, 0, {len(dims) - 2: (0, dims[along] - part.shape.dims[-1])})
    part = g.spread(part, dims, [*(d for d in range(len(dims)) if d not in (rows, columns)), along])
    is_on = g.compare("EQ", g.iota(dims, columns) - g.iota(dims, rows), offset)
    return g.select(is_on, g.convert(part, x.shape.type), x)
