"""Views, and the ops that only move elements."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fusor import Shape, Value
from fusor.torch._layout import Layout
from fusor.torch._lowerings.graph import HloGraph, Unsupported, axes, lowers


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


def _reread(g: HloGraph, x: Value, stored: Layout, read: Layout) -> Value:
    """The memory that holds `x`, seen in another layout."""
    if not (stored.is_dense and read.is_dense and stored.offset == read.offset):
        raise Unsupported("its strides skip or repeat elements")
    in_memory = g.reshape(g.transpose(x, stored.order), [read.dims[d] for d in read.order])
    return g.untranspose(in_memory, read.order)


@lowers("as_strided")
def as_strided(g: HloGraph, x: Value, *_: Any) -> Value:
    return _reread(g, x, g.layouts[0], g.result)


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
    return _reread(g, part, written if offset is None else replace(written, offset=offset), whole)
