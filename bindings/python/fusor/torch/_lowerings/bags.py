"""Sums and means of embeddings, with their gradients."""

import math
from typing import Any

from fusor import Shape, Value
from fusor.torch._bounds import Bounds, Requirement
from fusor.torch._lowerings.graph import HloGraph, Unsupported, lowers, refuse_empty, wide
from fusor.torch._lowerings.indexing import Positions, check_along, unchecked_index
from fusor.torch._lowerings.sorting import bisect

_SUM, _MEAN = 0, 1


class _Bags:
    """Which bag each index is in. Padding, and an index past the last bag, are in none."""

    def __init__(
        self, g: HloGraph, indices: Value, offsets: Value, count: int, mode: int, padding: int
    ) -> None:
        refuse_empty(indices, offsets)
        if mode not in (_SUM, _MEAN) or count == 0:
            raise Unsupported("it takes maxima, or has no bag")
        self.g, self.mode, length = g, mode, indices.shape.dims[0]
        self.numbers = bisect(g, g.convert(offsets, "s64"), g.iota([length], 0), True) - 1
        in_bag = g.compare("LT", self.numbers, count)
        self.counts = g.apply("and", in_bag, g.compare("NE", indices, padding))
        self.sizes = self.sum(g.like(1, self.numbers.shape), count)

    def sum(self, rows: Value, count: int, places: Value | None = None) -> Value:
        """Adds each row that counts to its place, which is its bag by default."""
        g = self.g
        zeros = g.like(0, Shape(rows.shape.type, (count, *rows.shape.dims[1:])))
        places = g.select(self.counts, g.convert(places or self.numbers, "s64"), count)
        return Positions(g, zeros, {0: places}).write(rows, "add")

    def rows_of(self, table: Value, places: Value, weights: Value | None = None) -> Value:
        g = self.g
        rows = g.convert(unchecked_index(g, table, [places]), wide(table.shape.type))
        if weights:
            rows *= g.spread(g.convert(weights, rows.shape.type), rows.shape.dims, [0])
        return rows

    def averaged(self, bags: Value) -> Value:
        g, type = self.g, wide(bags.shape.type)
        if self.mode != _MEAN:
            return bags
        sizes = g.convert(g.binary("maximum", self.sizes, 1), type)
        return g.convert(bags, type) / g.spread(sizes, bags.shape.dims, [0])


@lowers("embedding_renorm")
def renormalize(g: HloGraph, table: Value, rows: Value, most: float, p: float) -> Value:
    refuse_empty(table, rows)
    if not 0 < p < math.inf:
        raise Unsupported("its norm is no sum of powers")
    g.check(rows, Bounds("embedding_renorm", table.shape.dims[0], wraps=True))
    at = Positions(g, table, {0: g.flatten(rows)})
    old = g.convert(at.read(), wide(table.shape.type))
    norms = g.binary(
        "power", g.reduce("add", g.binary("power", g.apply("abs", old), p), [1]), 1 / p
    )
    factors = g.select(g.compare("GT", norms, most), most / (norms + 1e-7), 1)
    return at.write(old * g.spread(factors, old.shape.dims, [0]), "second")


@lowers("_embedding_bag _embedding_bag_forward_only")
def embedding_bag(
    g: HloGraph,
    table: Value,
    indices: Value,
    offsets: Value,
    by_frequency: bool = False,
    mode: int = _SUM,
    is_sparse: bool = False,
    weights: Value | None = None,
    has_last_offset: bool = False,
    padding: int = -1,
) -> list[Value]:
    if (by_frequency or is_sparse) and g.used != {0}:
        raise Unsupported("its gradient is sparse, or is scaled by frequency")
    count = g.result[0].dims[0]
    bags = _Bags(g, indices, offsets, count, mode, padding)
    check_along(g, "embedding_bag", table, 0, indices)
    g.check(offsets, Bounds("embedding_bag", indices.shape.dims[0] + 1))
    starts = Requirement("embedding_bag", complaint="the offsets must rise from 0")
    first = g.select(g.compare("EQ", g.iota(offsets.shape.dims, 0), 0), offsets, 0)
    g.require(g.compare("LE", g.pad(offsets, 0, {0: (1, -1)}) + 2 * first, offsets), starts)
    sums = bags.averaged(bags.sum(bags.rows_of(table, indices, weights), count))
    # PyTorch's gradient reads the other results, and their sizes depend on the device.
    others = zip((bags.numbers, bags.sizes, bags.sizes), g.result[1:], strict=True)
    return [sums, *(g.pad(x, 0, {0: (0, each.dims[0] - x.shape.dims[0])}) for x, each in others)]


@lowers("_embedding_bag_backward")
def embedding_bag_backward(
    g: HloGraph, dy: Value, indices: Value, offsets: Value, *rest: Any
) -> Value:
    row_count, by_frequency, mode, _, weights, padding = (*rest[3:], -1)[:6]
    if by_frequency:
        raise Unsupported("it is scaled by frequency")
    bags = _Bags(g, indices, offsets, dy.shape.dims[0], mode, padding)
    return bags.sum(bags.rows_of(bags.averaged(dy), bags.numbers, weights), row_count, indices)


@lowers("_embedding_bag_per_sample_weights_backward")
def embedding_bag_weights_backward(
    g: HloGraph,
    dy: Value,
    table: Value,
    indices: Value,
    offsets: Value,
    _: Value,
    mode: int,
    padding: int = -1,
) -> Value:
    bags = _Bags(g, indices, offsets, dy.shape.dims[0], mode, padding)
    products = bags.rows_of(dy, bags.numbers) * bags.rows_of(table, indices)
    return g.select(bags.counts, g.reduce("add", products, [1]), 0)
