"""Sums, extremes and statistics."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from fusor import Value
from fusor.torch._lowerings.graph import HloGraph, Unsupported, axes, is_float, lowers, wide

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
    return g.reduce("add", centered * centered, dims) / freedom, average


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


@lowers("topk")
def top_k(
    g: HloGraph, x: Value, k: int, dim: int = -1, largest: bool = True, *_: Any, **__: Any
) -> list[Value]:
    if not x.shape.dims or 0 in g.result[0].dims:
        raise Unsupported("it has a scalar or an empty tensor")
    (along,), keys = axes(x, dim), x
    order = [*(d for d in range(len(x.shape.dims)) if d != along), along]
    if is_float(x.shape.type):  # In PyTorch every NaN is the greatest.
        keys = g.select(g.compare("EQ", x, x), x, math.nan)
    values, positions = g.hlo("topk", g.transpose(keys, order), k=k, largest=largest)
    positions = g.convert(g.untranspose(positions, order), "s64")
    g.limits[positions] = 0, x.shape.dims[along] - 1
    return [g.untranspose(values, order), positions]


def _running(g: HloGraph, opcode: str, x: Value, dim: int) -> Value:
    type = g.result.shape.type
    x = g.convert(g.convert(x, type), wide(type))
    if math.prod(x.shape.dims) <= 1:
        return x
    sizes = [size if d in axes(x, dim) else 1 for d, size in enumerate(x.shape.dims)]
    window = f"{{size={'x'.join(map(str, sizes))} pad={'x'.join(f'{n - 1}_0' for n in sizes)}}}"
    return g.apply(
        "reduce-window", x, g.identity(opcode, x.shape.type), window=window, to_apply=opcode
    )


lowers("cumsum")(lambda g, x, dim, **_: _running(g, "add", x, dim))
lowers("cumprod")(lambda g, x, dim, **_: _running(g, "multiply", x, dim))
