"""Rules for elementwise ops, new tensors, and ops that only move elements."""

import math
from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch.fx.node import map_aggregate

from fusor.torch._merged_sizes import Size, groups
from fusor.torch._nodes import aten
from fusor.torch._varying.padder import (
    Array,
    Padder,
    Unpaddable,
    as_it_is,
    broadcast_to,
    fitted,
    pads,
    take,
)

pads("_conj _neg_view permute view_as_complex view_as_real unsqueeze")(as_it_is)


@pads("_to_copy alias clone convert_element_type copy detach lift_fresh_copy true_divide")
def elementwise(p: Padder, *args: Any, **kwargs: Any) -> Any:
    has_numbers = any(isinstance(x, sympy.Basic) for x in (*args, *kwargs.values()))
    if not p.takes_any_numbers:
        raise Unpaddable(f"{p.op} needs the values of its numbers")

    def operand(x: Any) -> Any:
        return broadcast_to(x, p.dims) if isinstance(x, Array) else p.value(x)

    args, kwargs = map_aggregate((args, kwargs), operand)
    return (p.op.overloadpacket if has_numbers else p.op)(*args, **kwargs)


@pads("clamp")
def clamp(p: Padder, x: Array, *limits: Any) -> Any:
    """No overload takes both a tensor and a number."""
    if not p.takes_any_numbers or not any(isinstance(n, sympy.Basic) for n in limits):
        return elementwise(p, x, *limits)
    return aten.clamp.Tensor(x.tensor, *(None if n is None else p.scalar(n) for n in limits))


def _filled(p: Padder, value: Any) -> Any:
    if not p.takes_any_numbers and isinstance(value, sympy.Basic):
        limits = (torch.finfo if p.result.is_floating_point() else torch.iinfo)(p.result.dtype)
        p.conditions |= {value >= limits.min, value <= limits.max}
    value = value.tensor if isinstance(value, Array) else p.value(value)
    if torch.is_tensor(value):
        return value.to(p.result.device, p.result.dtype).expand(p.dims)
    return torch.full(p.dims, value, dtype=p.result.dtype, device=p.result.device)


pads("fill full full_like")(lambda p, _, value, **__: _filled(p, value))
pads("scalar_tensor")(lambda p, value, **_: _filled(p, value))
pads("_efficientzerotensor empty empty_permuted empty_strided new_empty_strided")(
    lambda p, *_, **__: _filled(p, 0)
)


@pads("arange")
def arange(p: Padder, start: Any, end: Any, step: Any = 1, **_: Any) -> Any:
    counts = torch.arange(*p.dims, device=p.result.device)
    counts = counts.double() if p.result.is_floating_point() else counts
    return counts if (start, step) == (0, 1) else counts * p.value(step) + p.value(start)


pads("iota")(lambda p, _, *, start, step, **__: arange(p, start, None, step))
pads("expand")(lambda p, x, *_, **__: broadcast_to(x, p.dims).expand(p.dims))


@pads("broadcast_in_dim")
def broadcast_in_dim(p: Padder, x: Array, _: Any, places: Sequence[int]) -> Any:
    sizes = dict(zip(places, x.sizes, strict=True))
    all_sizes = tuple(sizes.get(d, sympy.S.One) for d in range(p.result.dim()))
    spread = Array(x.tensor.reshape([*map(p.bound, all_sizes)]), all_sizes)
    return broadcast_to(spread, p.dims).expand(p.dims)


def _regroup(p: Padder, x: Any, dim: int, old: Sequence[Size], new: Sequence[Size]) -> Any:
    """Dimension `dim` holds the padded dimensions `old`, and is to hold `new` instead."""
    dims = [*x.shape[:dim], math.prod(map(p.bound, new)), *x.shape[dim + 1 :]]
    if not any(size.free_symbols for size in (*old[1:], *new[1:])):
        return fitted(x, dims)  # The padding is all at the end.
    place = p.positions(p.bound(new[0]))
    for size in new[1:]:
        place = place.unsqueeze(-1) * p.value(size) + p.positions(p.bound(size))
    source, stride = 0, 1
    for size in reversed(old[1:]):
        divisor = p.scalar(size).clamp_min(1)
        source, stride = source + place.fmod(divisor) * stride, stride * p.bound(size)
        place = place.div(divisor, rounding_mode="trunc")
    return take(x, dim, (source + place * stride).flatten())


def _stays_in_place(p: Padder, old: Sequence[Size], new: Sequence[Size]) -> bool:
    is_as_large = math.prod(map(p.bound, old)) == math.prod(map(p.bound, new))
    return is_as_large and not any(size.free_symbols for size in (*old[1:], *new[1:]))


def regrouped(p: Padder, x: Any, old: Sequence[Size], new: Sequence[Size], dims: Any) -> Any:
    """From and to dimensions that each have their padding at the end. It is then given `dims`."""
    old, new = ([size for size in each if size != 1] for each in (old, new))
    runs = list(groups(old, new)) if new else []
    if 0 in x.shape or all(_stays_in_place(p, *run) for run in runs):
        return x.reshape(dims)
    y = x.reshape([math.prod(map(p.bound, run)) for run, _ in runs])
    for dim, (before, after) in enumerate(runs):
        y = _regroup(p, y, dim, before, after)
    return y.reshape(dims)


def with_padding_last(p: Padder, x: Array) -> Any:
    factors = p.factors(x.sizes)
    is_spread = len(factors) > len(x.sizes)
    return regrouped(p, x.tensor, factors, x.sizes, x.tensor.shape) if is_spread else x.tensor


@pads("_unsafe_view squeeze view")
def view(p: Padder, x: Array, *rest: Any) -> Any:
    if p.op is aten.view.dtype:
        return as_it_is(p, x, *rest)
    if not x.varying() and not any(size.free_symbols for size in p.sizes_of(p.result)):
        return x.tensor.reshape(p.dims)
    return regrouped(p, x.tensor, p.factors(x.sizes), p.factors(p.sizes_of(p.result)), p.dims)


def _start(p: Padder, start: Any, size: Size) -> Any:
    """Of a slice, counted from 0."""
    if start is None or (isinstance(start, int) and start >= 0):
        return start or 0
    start = p.scalar(start)
    return start.where(start >= 0, start + p.value(size)).clamp_min(0)


def _narrow(p: Padder, x: Array, dim: int, start: Any, count: int, step: Any) -> Any:
    first = _start(p, start, x.sizes[dim])
    if isinstance(first, int) and isinstance(step, int):
        return aten.slice(x.tensor, dim, first, first + count * step, step)
    return take(x.tensor, dim, p.positions(count) * p.value(step) + first)


@pads("slice")
def slice_(
    p: Padder, x: Array, dim: int = 0, start: Any = None, _: Any = None, step: Any = 1
) -> Any:
    return _narrow(p, x, dim, start, p.dims[dim], step)


pads("select")(lambda p, x, dim, index: _narrow(p, x, dim, index, 1, 1).squeeze(dim))


def _overlay(p: Padder, base: Any, part: Array, dim: int, first: Any, step: Any = 1) -> Any:
    """The real elements of `part` replace those of `base` from `first` on."""
    if part.tensor.shape[dim] == 0:
        return base
    offsets, step = p.positions(base.shape[dim]) - first, p.value(step)
    sources = offsets if isinstance(step, int) and step == 1 else offsets // step
    is_covered = (offsets >= 0) & (sources < p.value(part.sizes[dim])) & (sources * step == offsets)
    is_covered = is_covered.view([-1 if d == dim % base.dim() else 1 for d in range(base.dim())])
    return (
        fitted(take(part.tensor, dim, sources), base.shape).to(base.dtype).where(is_covered, base)
    )


@pads("slice_scatter")
def slice_scatter(
    p: Padder,
    x: Array,
    part: Array,
    dim: int = 0,
    start: Any = None,
    end: Any = None,
    step: Any = 1,
) -> Any:
    if not x.varies(dim) and not any(isinstance(n, sympy.Basic) for n in (start, end, step)):
        return as_it_is(p, x, part, dim, start, end, step)
    return _overlay(p, x.tensor, part, dim, _start(p, start, x.sizes[dim]), step)


@pads("select_scatter")
def select_scatter(p: Padder, x: Array, part: Array, dim: int, index: Any) -> Any:
    positions = p.positions(x.tensor.shape[dim], dim, len(x.sizes))
    is_chosen = positions == _start(p, index, x.sizes[dim])
    return part.tensor.unsqueeze(dim).to(x.tensor.dtype).where(is_chosen, x.tensor)


@pads("cat")
def concatenate(p: Padder, parts: Sequence[Array], dim: int = 0) -> Any:
    parts = [part for part in parts if part.tensor.numel()]
    if not any(part.varies(dim) for part in parts[:-1]):
        return as_it_is(p, parts, dim)
    whole, first = fitted(parts[0].tensor, p.dims).to(p.result.dtype), parts[0].sizes[dim]
    for part in parts[1:]:
        whole, first = _overlay(p, whole, part, dim, p.value(first)), first + part.sizes[dim]
    return whole


@pads("constant_pad_nd")
def pad(p: Padder, x: Array, edges: Sequence[Any], value: float = 0) -> Any:
    y = x.tensor
    for i, (before, after) in enumerate(zip(edges[::2], edges[1::2], strict=True)):
        dim = y.dim() - 1 - i
        if (before, after) == (0, 0):
            continue
        if not x.varies(dim) and isinstance(before, int) and isinstance(after, int):
            y = p.op(y, [0, 0] * i + [before, after], value)
        else:
            base = y.new_full([*y.shape[:dim], p.dims[dim], *y.shape[dim + 1 :]], value)
            y = _overlay(p, base, Array(y, x.sizes), dim, p.value(before))
    return y


@pads("flip rev")
def flip(p: Padder, x: Array, dims: Sequence[int]) -> Any:
    y = x.tensor.flip([d for d in dims if not x.varies(d)])
    for d in x.varying(dims):
        y = take(y, d, p.value(x.sizes[d] - 1) - p.positions(y.shape[d]))
    return y


@pads("repeat")
def repeat(p: Padder, x: Array, counts: Sequence[Any]) -> Any:
    if any(x.varies(-d) and counts[-d] != 1 for d in range(1, len(x.sizes) + 1)):
        raise Unpaddable("it repeats a size that varies")
    return x.tensor.repeat([p.bound(sympy.sympify(count)) for count in counts])
