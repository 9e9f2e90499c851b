"""Distances between all pairs of points."""

import math
from typing import Any

import numpy

from fusor import Value
from fusor.torch._lowerings.graph import HloGraph, Unsupported, lowers


def _differences(g: HloGraph, x: Value, y: Value, p: float) -> Value:
    """[batch..., point of x, point of y, coordinate]"""
    if x.shape.type not in ("f32", "f64") or p < 0:
        raise Unsupported("eager has no kernel for it")
    x = g.reshape(x, [*x.shape.dims[:-1], 1, x.shape.dims[-1]])
    y = g.reshape(y, [*y.shape.dims[:-2], 1, *y.shape.dims[-2:]])
    dims = numpy.broadcast_shapes(x.shape.dims, y.shape.dims)
    return g.expand(x, dims) - g.expand(y, dims)


@lowers("_cdist_forward")
def distances(g: HloGraph, x: Value, y: Value, p: float, _: Any = None) -> Value:
    sizes = g.apply("abs", _differences(g, x, y, p))
    last = [len(sizes.shape.dims) - 1]
    if p == math.inf:
        return g.binary("maximum", g.reduce("maximum", sizes, last), 0)
    if p == 0:
        return g.reduce("add", g.apply("sign", sizes), last)
    return g.binary("power", g.reduce("add", g.binary("power", sizes, p), last), 1 / p)


@lowers("_cdist_backward")
def distances_backward(
    g: HloGraph, dy: Value, x: Value, y: Value, p: float, distance: Value
) -> Value:
    gaps = _differences(g, x, y, p)
    dims, sizes = gaps.shape.dims, g.apply("abs", gaps)
    dy, distance = (g.spread(each, dims, range(len(dims) - 1)) for each in (dy, distance))
    if p == math.inf:
        shares = g.convert(g.compare("EQ", sizes, distance), x.shape.type)
    else:
        shares = g.binary("power", sizes / distance, p - 1)
    terms = g.where(g.compare("EQ", sizes, 0), 0, dy * g.apply("sign", gaps) * shares)
    return g.like(0, g.result.shape) if p == 0 else g.reduce("add", terms, [len(dims) - 2])
