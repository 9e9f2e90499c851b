"""Pools: by the named op where it fits, and otherwise from tables of taps."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy

from fusor import Shape, Value
from fusor.torch import _own_ops  # noqa: F401
from fusor.torch._lowerings.graph import HloGraph, Unsupported, is_float, lowers, refuse_empty, wide
from fusor.torch._lowerings.indexing import Positions
from fusor.torch._lowerings.layers import Sizes, each_of
from fusor.torch._lowerings.resampling import (
    adaptive_pool,
    adaptive_pool_gradient,
    resample,
    take_along,
)
from fusor.torch._taps import Taps, adaptive_average, sliding_sum


def _pool(
    g: HloGraph,
    arrays: Sequence[Value],
    count: int,
    window: Sizes,
    stride: Sizes,
    padding: Sizes,
    **options: Any,
) -> Value:
    """The pool of one array, or its gradient for two. They may lack a batch dimension."""
    is_batch = len(arrays[0].shape.dims) == count + 2
    result: Value = g.op(
        "pool" if len(arrays) == 1 else "pool_grad",
        *(x if is_batch else g.reshape(x, [1, *x.shape.dims]) for x in arrays),
        layout="NCHW",
        window=each_of(window, count),
        stride=each_of(stride or window, count),
        padding=each_of(padding, count),
        **options,
    )
    return result if is_batch else g.reshape(result, result.shape.dims[1:])


def _windows(
    large: Sizes, small: Sizes, count: int, window: Sizes, stride: Sizes, *rest: Sizes
) -> dict[int, Taps]:
    """The rest are the padding and perhaps the dilation."""
    options = zip(
        *(each_of(sizes, count) for sizes in (window, stride or window, *rest)), strict=True
    )
    dims = range(len(large))[-count:]
    return {
        d: sliding_sum(large[d], small[d], *each) for d, each in zip(dims, options, strict=True)
    }


def _maxima(g: HloGraph, x: Value, axes: dict[int, Taps]) -> list[Value]:
    """With their positions in each image: of the first maximum, or else of the last NaN."""
    refuse_empty(x)
    first, area = min(axes), 1
    pairs = [size for taps in axes.values() for size in taps.positions.shape]
    dims, folded = (*x.shape.dims[:first], *pairs), range(first + 1, first + len(pairs), 2)
    places = g.like(0, Shape("s64", dims))
    for d, taps in reversed(axes.items()):
        # A missing tap repeats one that exists.
        positions = numpy.where(taps.positions < 0, taps.positions.max(1)[:, None], taps.positions)
        x = take_along(g, x, d, positions.reshape(-1))
        places += g.spread(g.constant(positions * area), dims, [2 * d - first, 2 * d - first + 1])
        area *= taps.size
    x = g.reshape(x, dims)
    best = g.reduce("maximum", x, folded)
    is_best = g.compare(
        "EQ", x, g.spread(best, dims, [d for d in range(len(dims)) if d not in folded])
    )
    ranks = g.select(g.is_nan(x), -1 - places, g.select(is_best, places, area))
    rank = g.reduce("minimum", ranks, folded)
    positions = g.select(g.compare("LT", rank, 0), -1 - rank, rank)
    g.limits[positions] = 0, area - 1
    return [best, positions]


def _to_positions(count: int, g: HloGraph, dy: Value, x: Value, positions: Value) -> Value:
    """The gradient of those maxima."""
    refuse_empty(dy)
    images, area = math.prod(x.shape.dims[:-count]), math.prod(x.shape.dims[-count:])
    dims = images, math.prod(dy.shape.dims[-count:])
    zeros = g.like(0, Shape(wide(dy.shape.type), (images, area)))
    at = Positions(g, zeros, {1: g.reshape(positions, dims)}, batch=[0])
    return g.reshape(at.write(g.reshape(dy, dims), "add"), x.shape.dims)


def _max_pool(
    count: int,
    g: HloGraph,
    x: Value,
    window: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    dilation: Sizes = (1,),
    ceil_mode: bool = False,
) -> list[Value]:
    if 1 not in g.used and set(dilation) == {1} and is_float(x.shape.type):
        return [_pool(g, [x], count, window, stride, padding, mode="max", ceil_mode=ceil_mode)]
    axes = _windows(x.shape.dims, g.result[0].dims, count, window, stride, padding, dilation)
    if any((taps.positions < 0).all(1).any() for taps in axes.values()):
        raise Unsupported("a window lies wholly in the padding")
    return _maxima(g, x, axes)


def _max_pool_backward(count: int, g: HloGraph, dy: Value, x: Value, *options: Any) -> Value:
    return _to_positions(count, g, dy, x, options[-1])


@lowers("fusor::max_pool_gradient")
def _max_pool_gradient(g: HloGraph, dy: Value, x: Value, *options: Any) -> Value:
    count, window, stride, padding, ceil_mode = options
    return _pool(g, [x, dy], count, window, stride, padding, mode="max", ceil_mode=ceil_mode)


def _adaptive_max(count: int, g: HloGraph, x: Value, size: Sizes) -> list[Value]:
    old, new = x.shape.dims, g.result[0].dims
    if 0 in new:
        raise Unsupported("it has an empty tensor")
    return _maxima(g, x, {d: adaptive_average(old[d], new[d]) for d in range(len(old))[-count:]})


for _count in (2, 3):
    lowers(f"max_pool{_count}d_with_indices")(partial(_max_pool, _count))
    lowers(f"max_pool{_count}d_with_indices_backward")(partial(_max_pool_backward, _count))
    lowers(f"adaptive_max_pool{_count}d")(partial(_adaptive_max, _count))
    lowers(f"adaptive_max_pool{_count}d_backward")(partial(_to_positions, _count))


def _average(
    g: HloGraph,
    arrays: Sequence[Value],
    count: int,
    window: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    ceil_mode: bool = False,
    count_padding: bool = True,
    divisor: int | None = None,
) -> Value:
    if divisor is not None:
        refuse_empty(*arrays)
        x, *dy = arrays
        axes = _windows(
            x.shape.dims, dy[0].shape.dims if dy else g.result.dims, count, window, stride, padding
        )
        axes = {d: taps.transposed() for d, taps in axes.items()} if dy else axes
        return g.convert(resample(g, arrays[-1], axes), wide(x.shape.type)) / divisor
    options = {"mode": "average", "ceil_mode": ceil_mode, "count_padding": count_padding}
    return _pool(g, arrays, count, window, stride, padding, **options)


for _count in (2, 3):
    lowers(f"avg_pool{_count}d")(lambda g, x, *rest, n=_count: _average(g, [x], n, *rest))
    lowers(f"avg_pool{_count}d_backward")(
        lambda g, dy, x, *rest, n=_count: _average(g, [x, dy], n, *rest)
    )


def _even_window(x: Value, pooled: Sizes, count: int) -> list[int] | None:
    pairs = list(zip(x.shape.dims[-count:], pooled[-count:], strict=True))
    is_even = all(parts and size % parts == 0 for size, parts in pairs)
    return [size // parts for size, parts in pairs] if is_even else None


def _adaptive_average(count: int, g: HloGraph, x: Value, size: Sizes) -> Value:
    window = _even_window(x, size, count)
    return _average(g, [x], count, window) if window else adaptive_pool(g, x, count)


def _adaptive_average_backward(count: int, g: HloGraph, dy: Value, x: Value) -> Value:
    window = _even_window(x, dy.shape.dims, count)
    return _average(g, [x, dy], count, window) if window else adaptive_pool_gradient(g, dy, count)


for _count in (2, 3):
    lowers(f"_adaptive_avg_pool{_count}d")(partial(_adaptive_average, _count))
    lowers(f"_adaptive_avg_pool{_count}d_backward")(partial(_adaptive_average_backward, _count))
