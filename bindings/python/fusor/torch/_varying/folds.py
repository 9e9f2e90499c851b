"""Rules for reductions and products, whose operands get an identity in their padding."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from fusor.torch._varying.padder import (
    Array,
    Padder,
    as_it_is,
    broadcast_to,
    fitted,
    needs_constant,
    pads,
)

Dims = int | Sequence[int] | None


def lowest(dtype: torch.dtype, sign: int = 1) -> Any:
    """Or with a sign of -1 the highest."""
    if dtype.is_floating_point or dtype == torch.bool:
        return sign < 0 if dtype == torch.bool else -sign * math.inf
    return torch.iinfo(dtype).min if sign > 0 else torch.iinfo(dtype).max


def _axes(x: Array, dim: Dims) -> list[int]:
    return [dim] if isinstance(dim, int) else list(dim or range(len(x.sizes)))


def _folding(names: str, identity: Any) -> None:
    def fold(p: Padder, x: Array, *rest: Any, **options: Any) -> Any:
        dim = rest[0] if rest else None
        if dim is None and "arg" in str(p.op) and len(x.sizes) > 1:
            needs_constant(p, x, range(1, len(x.sizes)))
        return as_it_is(p, p.masked(x, identity(x.tensor.dtype), _axes(x, dim)), *rest, **options)

    pads(names)(fold)


_folding("sum", lambda _: 0)
_folding("prod", lambda _: 1)
_folding("amax argmax max", lowest)
_folding("amin argmin min", lambda dtype: lowest(dtype, -1))


@pads("any")
def any_(p: Padder, x: Array, *rest: Any) -> Any:
    return as_it_is(p, p.masked(x, 0, _axes(x, rest[0] if rest else None)), *rest)


def widened(x: Array, dtype: torch.dtype | None = None) -> Array:
    dtype = dtype or x.tensor.dtype
    return Array(x.tensor.to(dtype).to(torch.promote_types(dtype, torch.float32)), x.sizes)


def total(p: Padder, x: Array, dims: Sequence[int]) -> Any:
    return p.masked(x, 0, dims).sum(dims, keepdim=True)


def count(p: Padder, x: Array, dims: Sequence[int]) -> Any:
    return p.scalar(math.prod(x.sizes[d] for d in dims)).to(x.tensor.real.dtype)


def moments(p: Padder, x: Array, dims: Sequence[int]) -> tuple[Any, Any]:
    """The mean, and the sum of squared deviations from it."""
    mean = total(p, x, dims) / count(p, x, dims)
    return mean, total(p, Array((x.tensor - mean).abs().square(), x.sizes), dims)


@pads("mean")
def mean(p: Padder, x: Array, dim: Dims = None, *rest: Any, **options: Any) -> Any:
    dims, wide = _axes(x, dim), widened(x, options.get("dtype"))
    if not x.varying(dims):
        return as_it_is(p, x, dim, *rest, **options)
    return (total(p, wide, dims) / count(p, wide, dims)).reshape(p.dims)


@pads("var var_mean")
def variance(p: Padder, x: Array, dim: Dims = None, *rest: Any, **options: Any) -> Any:
    dims, wide = _axes(x, dim), widened(x)
    if not x.varying(dims):
        return as_it_is(p, x, dim, *rest, **options)
    correction = rest[0] if rest else options.get("correction")
    average, squares = moments(p, wide, dims)
    spread = squares / (count(p, wide, dims) - (1 if correction is None else correction)).clamp_min(
        0
    )
    if torch.is_tensor(p.result):
        return spread.reshape(p.dims)
    return [each.reshape(p.dims_of(p.result[0])) for each in (spread, average)]


# What comes later does not matter to these.
pads("cummax cummin cumprod cumsum logcumsumexp")(as_it_is)


@pads("sort")
def sort(p: Padder, x: Array, dim: int = -1, *rest: Any, **options: Any) -> Any:
    needs_constant(p, x, [dim])
    return as_it_is(p, x, dim, *rest, **options)


@pads("topk")
def top_k(p: Padder, x: Array, k: int, dim: int = -1, *rest: Any) -> Any:
    needs_constant(p, x, [dim])
    return as_it_is(p, x, k, dim, *rest)


@pads("addmm baddbmm bmm mm")
def product(p: Padder, *operands: Array, **factors: Any) -> Any:
    *biases, a, b = operands
    *batch, rows, columns = p.dims
    depth = a.tensor.shape[-1]
    left = fitted(p.masked(a, 0, [-1]), [*batch, rows, depth])
    right = fitted(p.tamed(b, [-2]), [*batch, depth, columns])
    return as_it_is(p, *(broadcast_to(x, p.dims) for x in biases), left, right, **factors)
