"""Resizes, adaptive pools and pads, one axis at a time. Their gradients need no scatter."""

import math
from collections.abc import Sequence
from typing import Any

import numpy

from fusor import Value
from fusor._shape import DTYPES
from fusor.torch._lowerings.graph import HloGraph, Unsupported, lowers, wide
from fusor.torch._resize import taps_of_resize
from fusor.torch._taps import Taps, adaptive_average, reflection


def take_along(g: HloGraph, x: Value, dim: int, positions: Any) -> Value:
    dims = x.shape.dims
    if numpy.array_equal(positions, range(dims[dim])):
        return x
    return g.apply(
        "gather",
        x,
        g.constant(positions.astype(numpy.int32)),
        offset_dims=[d for d in range(len(dims)) if d != dim],
        collapsed_slice_dims=[dim],
        start_index_map=[dim],
        index_vector_dim=1,
        slice_sizes=[1 if d == dim else size for d, size in enumerate(dims)],
    )


def _along(g: HloGraph, x: Value, dim: int, taps: Taps) -> Value:
    positions, count = taps.positions.reshape(-1), taps.positions.shape[1]
    terms = take_along(g, x, dim, positions)
    dims = terms.shape.dims
    is_weighted = (taps.weights != 1).any()
    if is_weighted or count > 1:
        terms = g.convert(terms, wide(x.shape.type))
    if is_weighted:
        weights = g.constant(taps.weights.reshape(-1).astype(DTYPES[terms.shape.type]))
        terms = terms * g.spread(weights, dims, [dim])
    if (positions < 0).any():
        exists = g.compare("GE", g.constant(positions.astype(numpy.int32)), 0)
        terms = g.select(g.spread(exists, dims, [dim]), terms, 0)
    if count == 1:
        return terms
    sizes = "x".join(str(count if d == dim else 1) for d in range(len(dims)))
    window, zero = f"{{size={sizes} stride={sizes}}}", g.convert(-0.0, terms.shape.type)
    return g.apply("reduce-window", terms, zero, window=window, to_apply="add")


def resample(g: HloGraph, x: Value, axes: dict[int, Taps]) -> Value:
    """The last axis is the costly one, so it comes when the array is at its smallest."""
    grows = math.prod(g.result.dims) > math.prod(x.shape.dims)
    for dim in sorted(axes, reverse=grows):
        x = _along(g, x, dim, axes[dim])
    return x


def _refuse_empty(g: HloGraph, x: Value) -> None:
    if 0 in x.shape.dims or 0 in g.result.dims:
        raise Unsupported("it has an empty tensor")


@lowers("fusor::resize")
def resize(g: HloGraph, x: Value, *arguments: Any) -> Value:
    _refuse_empty(g, x)
    return resample(g, x, taps_of_resize(g.layouts[0], *arguments))


def _averages(large: Sequence[int], small: Sequence[int], count: int) -> dict[int, Taps]:
    return {d: adaptive_average(large[d], small[d]) for d in range(len(large))[-count:]}


def _transposed(axes: dict[int, Taps]) -> dict[int, Taps]:
    return {dim: taps.transposed() for dim, taps in axes.items()}


def adaptive_pool(g: HloGraph, x: Value, count: int) -> Value:
    _refuse_empty(g, x)
    return resample(g, x, _averages(x.shape.dims, g.result.dims, count))


def adaptive_pool_gradient(g: HloGraph, dy: Value, count: int) -> Value:
    _refuse_empty(g, dy)
    return resample(g, dy, _transposed(_averages(g.result.dims, dy.shape.dims, count)))


def _edges(x: Value, sizes: Sequence[int]) -> dict[int, Sequence[int]]:
    return {len(x.shape.dims) - 1 - i // 2: sizes[i : i + 2] for i in range(0, len(sizes), 2)}


def _reflections(x: Value, sizes: Sequence[int]) -> dict[int, Taps]:
    return {d: reflection(x.shape.dims[d], *edges) for d, edges in _edges(x, sizes).items()}


@lowers("reflection_pad1d reflection_pad2d reflection_pad3d")
def reflection_pad(g: HloGraph, x: Value, sizes: Sequence[int]) -> Value:
    _refuse_empty(g, x)
    return resample(g, x, _reflections(x, sizes))


@lowers("reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward")
def reflection_pad_backward(g: HloGraph, dy: Value, x: Value, sizes: Sequence[int]) -> Value:
    _refuse_empty(g, dy)
    return resample(g, dy, _transposed(_reflections(x, sizes)))


@lowers("replication_pad1d replication_pad2d replication_pad3d")
def replication_pad(g: HloGraph, x: Value, sizes: Sequence[int]) -> Value:
    _refuse_empty(g, x)
    for dim, (before, after) in _edges(x, sizes).items():
        size = x.shape.dims[dim]
        x = take_along(g, x, dim, numpy.arange(-before, size + after).clip(0, size - 1))
    return x


@lowers("replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward")
def replication_pad_backward(g: HloGraph, dy: Value, x: Value, sizes: Sequence[int]) -> Value:
    """Only the two ends have more than one tap."""
    _refuse_empty(g, dy)
    if min(sizes) < 0:
        raise Unsupported("it crops")
    dx = g.convert(dy, wide(dy.shape.type))
    for dim, (before, after) in _edges(x, sizes).items():
        size, padded = x.shape.dims[dim], dx
        dx = g.slice(padded, dim, before, before + size)
        for start, count, place in ((0, before, 0), (before + size, after, size - 1)):
            margin = g.reduce("add", g.slice(padded, dim, start, start + count), [dim])
            dims = (*dx.shape.dims[:dim], 1, *dx.shape.dims[dim + 1 :])
            dx = dx + g.pad(g.reshape(margin, dims), 0, {dim: (place, size - 1 - place)})
    return dx
