"""Writing along one dimension, and folding what meets."""

import functools
import math
from collections.abc import Sequence

from fusor import Shape, Value
from fusor.torch._bounds import Bounds, Requirement
from fusor.torch._lowerings.graph import HloGraph, Unsupported, axes, lowers, refuse_empty, wide
from fusor.torch._lowerings.indexing import Positions, along, check_along
from fusor.torch._lowerings.sorting import bisect

_OPCODES = {None: "second", "add": "add", "sum": "add", "mean": "add", "amax": "maximum"}
_OPCODES |= {"amin": "minimum", "prod": "multiply", "multiply": "multiply"}


def _fold_into(at: Positions, updates: Value, how: str | None, includes_old: bool) -> Value:
    if how not in _OPCODES:
        raise Unsupported(f"it does not know {how}")
    g, x, opcode = at.g, at.x, _OPCODES[how]
    if includes_old and how != "mean":
        return at.write(updates, opcode)
    ones = g.like(1, Shape("s64", updates.shape.dims))
    counts = at.of(g.like(int(includes_old), Shape("s64", x.shape.dims))).write(ones, "add")
    is_hit = g.compare("GT", counts, 0)
    start = x if includes_old else g.like(g.identity(opcode, x.shape.type), x.shape)
    folded = at.of(start).write(updates, opcode)
    if how == "mean":
        folded = g.convert(folded, wide(x.shape.type) if x.shape.type[0] in "fbc" else "s64")
        divisors = g.convert(g.binary("maximum", counts, 1), folded.shape.type)
        if folded.shape.type == "s64":  # It rounds down.
            folded = g.select(g.compare("LT", folded, 0), folded - divisors + 1, folded)
        folded = g.convert(folded / divisors, x.shape.type)
    return g.select(is_hit, folded, x)


@lowers("scatter.src scatter.reduce scatter_reduce.two")
def scatter(
    g: HloGraph,
    x: Value,
    dim: int,
    chosen: Value,
    source: Value,
    reduce: str | None = None,
    include_self: bool = True,
    op: str = "scatter",
) -> Value:
    if 0 in chosen.shape.dims:
        return x
    at = along(g, op, x, dim, chosen)
    source = g.reshape(source, source.shape.dims or [1])
    for d, size in enumerate(at.dims):
        source = g.slice(source, d, 0, size)
    return g.reshape(_fold_into(at, source, reduce, include_self), x.shape.dims)


lowers("scatter_add")(functools.partial(scatter, reduce="add", op="scatter_add"))


@lowers("scatter.value scatter.value_reduce")
def scatter_number(
    g: HloGraph, x: Value, dim: int, chosen: Value, number: float, reduce: str | None = None
) -> Value:
    dims = x.shape.dims
    row_of_one = tuple(1 if d in axes(x, dim) else size for d, size in enumerate(dims))
    if dims and not reduce and chosen.shape.dims == row_of_one:
        # One in each row, as in a loss's gradient, is a comparison and fuses.
        check_along(g, "scatter", x, dim, chosen)
        return g.where(g.compare("EQ", g.iota(dims, axes(x, dim)[0]), chosen), number, x)
    source = g.like(number, Shape(x.shape.type, chosen.shape.dims))
    return scatter(g, x, dim, chosen, source, reduce)


@lowers("index_reduce")
def index_reduce(
    g: HloGraph,
    x: Value,
    dim: int,
    chosen: Value,
    source: Value,
    reduce: str,
    include_self: bool = True,
) -> Value:
    check_along(g, "index_reduce", x, dim, chosen)
    whole, source = (g.reshape(each, each.shape.dims or [1]) for each in (x, source))
    at = Positions(g, whole, {axes(whole, dim)[0]: g.flatten(chosen)})
    return g.reshape(_fold_into(at, g.move(source, dim, 0), reduce, include_self), x.shape.dims)


@lowers("put")
def put(g: HloGraph, x: Value, chosen: Value, source: Value, accumulate: bool = False) -> Value:
    g.check(chosen, Bounds("put", math.prod(x.shape.dims), wraps=True))
    at = Positions(g, g.flatten(x), {0: g.flatten(chosen)})
    return g.reshape(at.write(g.flatten(source), "add" if accumulate else "second"), x.shape.dims)


def _chosen_so_far(g: HloGraph, mask: Value, dims: Sequence[int]) -> Value:
    return g.running("add", g.convert(g.flatten(g.expand(mask, dims)), "s64"), 0)


@lowers("masked_scatter")
def masked_scatter(g: HloGraph, x: Value, mask: Value, source: Value) -> Value:
    refuse_empty(x, mask, source)
    dims, source = g.result.dims, g.flatten(source)
    counts = _chosen_so_far(g, mask, dims)
    enough = Requirement("masked_scatter", complaint="the source has too few elements")
    g.require(g.compare("LE", counts, source.shape.dims[0]), enough)
    taken = g.reshape(g.take(source, 0, counts - 1), dims)
    return g.select(g.expand(mask, dims), taken, x)


@lowers("masked_scatter_backward")
def masked_scatter_backward(g: HloGraph, dy: Value, mask: Value, dims: Sequence[int]) -> Value:
    refuse_empty(dy, mask)
    counts = _chosen_so_far(g, mask, dy.shape.dims)
    places = bisect(g, counts, g.iota([math.prod(dims)], 0), True)
    is_used = g.compare("LT", places, counts.shape.dims[0])
    return g.reshape(g.select(is_used, g.take(g.flatten(dy), 0, places), 0), dims)
