"""Sums, extremes and statistics."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from fusor import Value
from fusor.torch._lowerings.graph import HloGraph, axes, is_complex, lowers, wide

Dims = int | Sequence[int] | None


def _fold(opcode: str) -> Callable[..., Value]:
    def fold(g: HloGraph, x: Value, dim: Dims = None, *_: Any, **__: Any) -> Value:
        type = g.result.shape.type
        how = {"maximum": "or", "minimum": "and"}.get(opcode, opcode) if type == "pred" else opcode
        folded = g.reduce(how, g.convert(g.convert(x, type), wide(type)), axes(x, dim))
        return g.reshape(folded, g.result.dims)

    return fold


lowers("sum sum.dim_IntList prims::sum")(_fold("add"))
lowers("prod prod.dim_int")(_fold("multiply"))
lowers("amax max")(_fold("maximum"))
lowers("amin min")(_fold("minimum"))


@lowers("any any.dim any.dims")
def any_(g: HloGraph, x: Value, dim: Dims = None, *_: Any) -> Value:
    dims = [] if dim in ([], ()) else axes(x, dim)  # Here an empty list means none.
    return g.reshape(g.reduce("or", g.convert(x, "pred"), dims), g.result.dims)


def _count(x: Value, dims: Sequence[int]) -> int:
    return math.prod(x.shape.dims[d] for d in dims)


def _spread_back(g: HloGraph, folded: Value, x: Value, dims: Sequence[int]) -> Value:
    return g.spread(folded, x.shape.dims, [d for d in range(len(x.shape.dims)) if d not in dims])


@lowers("mean mean.dim")
def mean(g: HloGraph, x: Value, dim: Dims = None, *_: Any, **__: Any) -> Value:
    return _fold("add")(g, x, dim) / _count(x, axes(x, dim))


def _moments(g: HloGraph, x: Value, dim: Dims, correction: float | None) -> tuple[Value, Value]:
    dims, x = axes(x, dim), g.convert(x, wide(x.shape.type))
    average = g.reduce("add", x, dims) / _count(x, dims)
    centered = x - _spread_back(g, average, x, dims)
    freedom = max(_count(x, dims) - (1 if correction is None else correction), 0)
    squares = centered * g.conjugate(centered)
    squares = g.apply("real", squares) if is_complex(x.shape.type) else squares
    return g.reduce("add", squares, dims) / freedom, average


@lowers("var.correction prims::var")
def variance(
    g: HloGraph, x: Value, dim: Dims = None, correction: float | None = None, **_: Any
) -> Value:
    return g.reshape(_moments(g, x, dim, correction)[0], g.result.dims)


@lowers("var_mean.correction")
def variance_and_mean(
    g: HloGraph, x: Value, dim: Dims = None, correction: float | None = None, **_: Any
) -> list[Value]:
    return [g.reshape(moment, g.result[0].dims) for moment in _moments(g, x, dim, correction)]


def _extreme(
    g: HloGraph, opcode: str, x: Value, dim: int | None, dims: Sequence[int]
) -> list[Value]:
    """The extreme and its first position. A NaN beats any number."""
    if dim is None or not x.shape.dims:
        x, dim = g.reshape(x, [math.prod(x.shape.dims)]), 0
    along = axes(x, dim)
    best = g.reduce(opcode, x, along)
    is_best = g.apply(
        "or", g.compare("EQ", x, _spread_back(g, best, x, along)), g.compare("NE", x, x)
    )
    positions = g.select(is_best, g.iota(x.shape.dims, along[0]), x.shape.dims[dim])
    first = g.reduce("minimum", positions, along)
    g.limits[first] = 0, x.shape.dims[dim] - 1
    return [g.reshape(each, dims) for each in (best, first)]


for _name, _opcode in (("max", "maximum"), ("min", "minimum")):
    lowers(f"{_name}.dim")(
        lambda g, x, dim, *_, how=_opcode: _extreme(g, how, x, dim, g.result[0].dims)
    )
    lowers(f"arg{_name}")(
        lambda g, x, dim=None, *_, how=_opcode: _extreme(g, how, x, dim, g.result.dims)[1]
    )


def _running(g: HloGraph, opcode: str, x: Value, dim: int) -> Value:
    type = g.result.shape.type
    return g.running(opcode, g.convert(g.convert(x, type), wide(type)), dim)


lowers("cumsum")(lambda g, x, dim, **_: _running(g, "add", x, dim))
lowers("cumprod")(lambda g, x, dim, **_: _running(g, "multiply", x, dim))


def _running_extreme(opcode: str, g: HloGraph, x: Value, dim: int) -> list[Value]:
    """With the last position that holds it."""
    if not x.shape.dims:
        return [x, g.convert(0, "s64")]
    best = g.running(opcode, x, dim)
    is_best = g.apply("or", g.compare("EQ", x, best), g.is_nan(x))
    positions = g.select(is_best, g.iota(x.shape.dims, axes(x, dim)[0]), 0)
    return [best, g.running("maximum", positions, dim)]


lowers("cummax")(functools.partial(_running_extreme, "maximum"))
lowers("cummin")(functools.partial(_running_extreme, "minimum"))


@lowers("logcumsumexp")
def running_log_sum_exp(g: HloGraph, x: Value, dim: int) -> Value:
    """Each step doubles how far back an element reaches. It stands for sums * exp(peaks)."""
    peaks, reach = g.convert(x, wide(x.shape.type)), 1
    sums = g.like(1, peaks.shape)
    while x.shape.dims and reach < x.shape.dims[dim]:
        edges: dict[int, Sequence[int]] = {axes(x, dim)[0]: (reach, -reach)}
        earlier, earlier_sums = g.pad(peaks, -math.inf, edges), g.pad(sums, 0, edges)
        gap = g.where(g.compare("EQ", peaks, earlier), 0, g.apply("abs", peaks - earlier))
        share, leads = g.apply("exponential", -gap), g.compare("GT", peaks, earlier)
        sums = g.select(leads, sums + earlier_sums * share, sums * share + earlier_sums)
        peaks, reach = g.apply("maximum", peaks, earlier), 2 * reach
    return peaks + g.apply("log", sums)
