"""Rules for ops that take indices. An index in the padding becomes 0."""

from collections.abc import Sequence
from typing import Any

import sympy
import torch

from fusor.torch._bounds import checked_index
from fusor.torch._merged_sizes import Size
from fusor.torch._varying.padder import (
    Array,
    Padder,
    Unpaddable,
    as_it_is,
    broadcast_to,
    pads,
)


def _index(p: Padder, index: Array, size: Size, wraps: bool = False) -> Any:
    """One that is past the real size goes past the bound too, for the op to refuse."""
    if index.tensor.dtype not in (torch.int32, torch.int64):
        raise Unpaddable("it indexes with a mask")
    places = index.tensor
    if size.free_symbols:
        places = places.where(places >= 0, places + p.value(size)) if wraps else places
        places = places.where((places >= 0) & (places < p.value(size)), p.bound(size))
    return p.masked(Array(places, index.sizes))


@pads("checked_index")
def check(p: Padder, index: Array, op: str, size: Any, wraps: bool) -> Any:
    size = sympy.sympify(size)
    return checked_index(_index(p, index, size, wraps), op, p.bound(size), wraps)


@pads("embedding")
def embedding(p: Padder, table: Array, rows: Array, *rest: Any) -> Any:
    return as_it_is(p, table, _index(p, rows, table.sizes[0]), *rest)


@pads("gather index_select")
def gather(p: Padder, x: Array, dim: int, index: Array, **options: Any) -> Any:
    return as_it_is(
        p, x, dim, _index(p, index, x.sizes[dim] if x.sizes else sympy.S.One), **options
    )


def _each(p: Padder, x: Array, indices: Sequence[Array | None]) -> list[Any]:
    return [index and _index(p, index, x.sizes[d], wraps=True) for d, index in enumerate(indices)]


pads("_unsafe_index index")(lambda p, x, indices: p.op(x.tensor, _each(p, x, indices)))


@pads("_unsafe_index_put index_put")
def put(
    p: Padder, x: Array, indices: Sequence[Array | None], values: Array, adds: bool = False
) -> Any:
    given = [index for index in indices if index]
    if given[0].tensor.dtype == torch.bool and len(indices) == 1 and not values.sizes:
        return as_it_is(p, x, indices, values, adds)
    places = _each(p, x, indices)
    if varying := {index.sizes[d] for index in given for d in index.varying()}:
        # Then it adds zeros at place 0, which needs a value of its own for each index.
        dim = [*map(bool, indices)].index(True)
        is_one_block = all(each and each.sizes == given[0].sizes for each in indices[dim:])
        if not adds or not is_one_block:
            raise Unpaddable(f"{p.op} has {min(varying, key=str)} indices")
        sizes = (*x.sizes[:dim], *given[0].sizes, *x.sizes[len(indices) :])
        dims = [*map(p.bound, sizes)]
        values = Array(broadcast_to(values, dims).expand(dims), sizes)
        zeroed = p.masked(values, 0, [dim + d for d in given[0].varying()])
        return p.op(x.tensor, places, zeroed, True)
    return p.op(x.tensor, places, values.tensor, adds)


@pads("scatter scatter_add")
def scatter(p: Padder, x: Array, dim: int, index: Array, source: Any, **options: Any) -> Any:
    """Padding of the index must reach only padding, or else add zeros."""
    strays = [d for d in index.varying() if d == dim % len(x.sizes) or index.sizes[d] != x.sizes[d]]
    if strays:
        if "scatter_add" not in str(p.op) or source.sizes != index.sizes:
            raise Unpaddable(f"{p.op} has {index.sizes[strays[0]]} indices")
        source = p.masked(source, 0, strays)
    return as_it_is(
        p, x, dim, _index(p, index, x.sizes[dim] if x.sizes else sympy.S.One), source, **options
    )
