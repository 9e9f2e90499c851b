"""Sorts, order statistics and searches."""

import functools
import math
from typing import Any

import torch

from fusor import Shape, Value
from fusor.torch._bounds import Bounds, Requirement
from fusor.torch._layout import TYPES
from fusor.torch._lowerings.graph import HloGraph, Unsupported, is_float, lowers, refuse_empty


def _as_rows(g: HloGraph, x: Value, dim: int) -> Value:
    refuse_empty(x)
    return g.move(x, dim, -1) if x.shape.dims else g.reshape(x, [1])


def _from_rows(g: HloGraph, dim: int, rows: Value, positions: Value) -> list[Value]:
    """The elements at those positions, and the positions."""
    dims = g.result[0].dims
    values, positions = (
        g.reshape(g.move(each, -1, dim), dims)
        for each in (g.take(rows, -1, positions), g.convert(positions, "s64"))
    )
    g.limits[positions] = 0, rows.shape.dims[-1] - 1
    return [values, positions]


def _best(g: HloGraph, rows: Value, k: int, largest: bool) -> Value:
    """Their positions. Equal elements keep their order, and every NaN is the greatest."""
    if is_float(rows.shape.type):
        rows = g.where(g.is_nan(rows), math.nan, g.where(g.compare("EQ", rows, 0), 0, rows))
    keys = g.convert(rows, "u8") if rows.shape.type == "pred" else rows
    positions: Value = g.hlo("topk", keys, k=k, largest=largest)[1]
    return positions


def _refuse_likely_ties(g: HloGraph, x: Value) -> None:
    if 1 in g.used and not is_float(x.shape.type):
        raise Unsupported("its integers may tie, and it follows no rule in giving their indices")


@lowers("topk")
def top_k(
    g: HloGraph, x: Value, k: int, dim: int = -1, largest: bool = True, *_: Any, **__: Any
) -> list[Value]:
    _refuse_likely_ties(g, x)
    rows = _as_rows(g, x, dim)
    return _from_rows(g, dim, rows, _best(g, rows, k, largest))


@lowers("sort sort.stable")
def sort(g: HloGraph, x: Value, dim: int = -1, descending: bool = False, **_: Any) -> list[Value]:
    rows = _as_rows(g, x, dim)
    return _from_rows(g, dim, rows, _best(g, rows, rows.shape.dims[-1], descending))


@lowers("kthvalue")
def kth_value(g: HloGraph, x: Value, k: int, dim: int = -1, *_: Any) -> list[Value]:
    _refuse_likely_ties(g, x)
    rows = _as_rows(g, x, dim)
    return _from_rows(g, dim, rows, g.slice(_best(g, rows, k, False), -1, k - 1, k))


def _median_positions(g: HloGraph, rows: Value, skips_nans: bool) -> Value:
    *batch, length = rows.shape.dims
    nans = g.reshape(g.reduce("add", g.convert(g.is_nan(rows), "s64"), [len(batch)]), [*batch, 1])
    if skips_nans:
        ranks = (length - 1 - g.where(g.compare("EQ", nans, length), 0, nans)) / 2
    else:
        ranks = g.where(g.compare("EQ", nans, 0), (length - 1) // 2, length - nans)
    return g.take(_best(g, rows, length, False), -1, ranks)


def _median(skips_nans: bool, g: HloGraph, x: Value, dim: int | None = None, *_: Any) -> Any:
    rows = _as_rows(g, g.flatten(x) if dim is None else x, dim or 0)
    positions = _median_positions(g, rows, skips_nans)
    if dim is None:
        return g.reshape(g.take(rows, -1, positions), [])
    return _from_rows(g, dim, rows, positions)


lowers("median median.dim")(functools.partial(_median, False))
lowers("nanmedian nanmedian.dim")(functools.partial(_median, True))


def bisect(g: HloGraph, rows: Value, wanted: Value, is_right: bool) -> Value:
    """Where each of a row of `wanted` goes in its sorted row. It probes where eager does."""
    length, shape = rows.shape.dims[-1], Shape("s64", wanted.shape.dims)
    start, end = g.like(0, shape), g.like(length, shape)
    for _ in range(length.bit_length()):
        middle = g.binary("shift-right-logical", start + end, 1)
        is_past = g.compare("GT" if is_right else "GE", g.take(rows, -1, middle), wanted)
        is_past = g.apply("or", is_past, g.compare("EQ", start, end))
        start, end = g.select(is_past, start, middle + 1), g.select(is_past, middle, end)
    return start


def _search(
    g: HloGraph, rows: Value, wanted: Value | float, is_right: bool, sorter: Value | None = None
) -> Value:
    dims, stand_ins = g.result.dims, g.stand_ins()
    if 0 in dims:
        return g.like(0, g.result.shape)
    if sorter:
        g.check(sorter, Bounds("searchsorted", rows.shape.dims[-1]))
        rows = g.take(rows, -1, sorter)
    type = TYPES[torch.result_type(*stand_ins[:2])]
    wanted = g.convert(wanted, type)
    wanted = g.flatten(wanted) if len(rows.shape.dims) == 1 else wanted
    return g.reshape(bisect(g, g.convert(rows, type), wanted, is_right), dims)


@lowers("searchsorted.Tensor searchsorted.Scalar")
def search_sorted(g: HloGraph, rows: Value, wanted: Value | float, **options: Any) -> Value:
    side, right = options.get("side"), options.get("right", False)
    if side not in (None, "right") and (right or side != "left"):
        raise Unsupported("its side is not valid")
    return _search(g, rows, wanted, right or side == "right", options.get("sorter"))


@lowers("bucketize.Tensor bucketize.Scalar")
def bucketize(g: HloGraph, x: Value | float, edges: Value, right: bool = False, **_: Any) -> Value:
    return _search(g, edges, x, right)


def _owners(g: HloGraph, counts: Value, length: int) -> Value:
    """Each position of a vector, as often as it says."""
    return bisect(g, g.running("add", g.convert(counts, "s64"), 0), g.iota([length], 0), True)


@lowers("repeat_interleave.Tensor")
def repeat_interleave(g: HloGraph, counts: Value, *, output_size: int | None = None) -> Value:
    refuse_empty(counts)
    (length,), total = g.result.dims, g.reduce("add", g.convert(counts, "s64"), [0])
    fits = Requirement("repeat_interleave", complaint=f"the repeats must add up to {length}")
    g.require(g.binary("and", g.compare("GE", counts, 0), g.compare("EQ", total, length)), fits)
    return _owners(g, counts, length)


@lowers("nonzero_static")
def nonzero_static(g: HloGraph, x: Value, *, size: int, fill_value: int = -1) -> Value:
    if 0 in g.result.dims or 0 in x.shape.dims:
        return g.like(fill_value, g.result.shape)
    dims = x.shape.dims
    found = g.reshape(_owners(g, g.flatten(g.convert(x, "pred")), size), [size, 1])
    columns = [
        g.binary("remainder", found / math.prod(dims[d + 1 :]), n) for d, n in enumerate(dims)
    ]
    exists = g.expand(g.compare("LT", found, math.prod(dims)), g.result.dims)
    return g.select(exists, g.apply("concatenate", *columns, dimensions=[1]), fill_value)
