"""What PyTorch traces a model into: its own decompositions, mended where they differ from eager."""

import functools
import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions

from fusor.torch._bounds import checked_index
from fusor.torch._eager import check_scalars
from fusor.torch._foreach import foreach_decompositions
from fusor.torch._lowerings import RULES
from fusor.torch._nodes import aten
from fusor.torch._overlaps import folding_columns, folding_windows, unfolding_columns

Decomposition = Callable[..., Any]
_NO_REDUCTION, _MEAN = 0, 1
# On a GPU, `grid_sample` goes to cuDNN if it is bilinear, pads with zeros and aligns the corners.
_CUDNN_SAMPLING = 0, 0, True
_is_nested = ContextVar("is_nested", default=False)


def _size(x: Any, dim: int) -> Any:
    return x.shape[dim] if x.dim() else 1


def _at(x: Any, dim: int, index: Any) -> list[Any]:
    return [None] * (dim % x.dim()) + [index]


def _split(x: Any, sizes: Sequence[int], dim: int = 0) -> list[Any]:
    return [x.narrow(dim, sum(sizes[:i]), size) for i, size in enumerate(sizes)]


def _roll(x: Any, shifts: Sequence[int], dims: Sequence[int] = ()) -> Any:
    """With indices that need no check."""
    if x.numel() == 0:
        return x.clone()
    if not dims:
        return _roll(x.reshape(-1), shifts, [0]).view(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        size = x.shape[dim]
        sources = (torch.arange(size, device=x.device) + (-shift) % size).fmod(size)
        x = aten._unsafe_index(x, _at(x, dim, sources))
    return x.contiguous()


def _index_fill(x: Any, dim: int, index: Any, value: Any) -> Any:
    index = checked_index(index.reshape(-1), "index_fill", _size(x, dim), True)
    value = value.to(x) if isinstance(value, torch.Tensor) else x.new_full((), value)
    whole = torch.atleast_1d(x)
    filled = aten._unsafe_index_put(whole, _at(whole, dim, index), value)
    return filled if x.dim() else filled.squeeze(0)


def _checking_along(op: str, stock: Decomposition) -> Decomposition:
    def decompose(x: Any, dim: int, index: Any, *rest: Any, **options: Any) -> Any:
        return stock(x, dim, checked_index(index, op, _size(x, dim), False), *rest, **options)

    return decompose


def _checking_take(op: str, stock: Decomposition) -> Decomposition:
    return lambda x, index: stock(x, checked_index(index, op, x.numel(), True))


def _unpooling_planes(op: str, stock: Decomposition) -> Decomposition:
    """A scatter for each plane needs less sorting than PyTorch's one for all of them."""

    def decompose(x: Any, index: Any, size: Sequence[int], *rest: Any) -> Any:
        dims = stock(x, index, size, *rest).shape  # It checks the arguments.
        area = math.prod(size)
        planes = math.prod(dims[: -len(size)])
        index = checked_index(index, op, area, False)
        rows = [each.reshape(planes, math.prod(x.shape[-len(size) :])) for each in (index, x)]
        return x.new_zeros(planes, area).scatter(1, *rows).view(dims)

    return decompose


def _checking_scalars(op: Any, stock: Decomposition) -> Decomposition:
    def decompose(*args: Any, **kwargs: Any) -> Any:
        if not _is_nested.get():  # Eager never sees the ops that a decomposition calls.
            check_scalars(op, args, kwargs)
        outside = _is_nested.set(True)
        try:
            return stock(*args, **kwargs)
        finally:
            _is_nested.reset(outside)

    return decompose


def _loss(x: Any, labels: Any, weight: Any, reduction: int, ignored: int) -> tuple[Any, Any]:
    """nll_loss, and the sum of its weights. Neither is rounded to 16 bits before the division."""
    dim, wide = min(x.dim() - 1, 1), torch.promote_types(x.dtype, torch.float32)
    counts = labels != ignored
    labels = checked_index(labels.where(counts, 0), "nll_loss", x.shape[dim], False)
    losses = -x.gather(dim, labels.unsqueeze(dim)).squeeze(dim).to(wide)
    weights = counts if weight is None else aten._unsafe_index(weight, [labels]).where(counts, 0)
    losses, total = (losses * weights.to(wide)).where(counts, 0), weights.to(wide).sum()
    if reduction != _NO_REDUCTION:
        losses = losses.sum() / total if reduction == _MEAN else losses.sum()
    return losses.to(x.dtype), total.to(x.dtype)


def _sum_but(x: Any, dim: int) -> Any:
    """`sum` would take no dimensions for all of them."""
    others = [d for d in range(x.dim()) if d != dim]
    return x.sum(others, keepdim=True) if others else x


def _weight_norm(v: Any, g: Any, dim: int = 0) -> tuple[Any, Any]:
    wide = v.to(torch.promote_types(v.dtype, torch.float32))
    norms = _sum_but(wide * wide, dim).sqrt()
    return (wide * (g / norms)).to(v.dtype), norms


def _weight_norm_gradients(dw: Any, v: Any, g: Any, norms: Any, dim: int) -> tuple[Any, Any]:
    """What is along v goes to g, and the rest to v."""
    direction = v / norms
    dg = _sum_but(dw * direction, dim)
    return ((dw - direction * dg) * (g / norms)).to(v.dtype), dg.to(g.dtype)


def _shrink_gradient(dy: Any, x: Any, threshold: float) -> Any:
    return dy.masked_fill(x.abs() <= threshold, 0)


_BEYOND_CORE = """
    _batch_norm_with_update_functional _log_softmax _softmax dist elu gelu hardtanh leaky_relu
    linalg_vector_norm narrow_copy permute_copy unbind_copy view_copy
    native_group_norm native_group_norm_backward
    native_layer_norm native_layer_norm_backward
    upsample_bilinear2d upsample_nearest2d
"""
_OWN: dict[Any, Decomposition] = {
    aten._weight_norm_interface.default: _weight_norm,
    aten._weight_norm_interface_backward.default: _weight_norm_gradients,
    aten.cudnn_grid_sampler.default: lambda x, grid: aten.grid_sampler_2d(
        x, grid, *_CUDNN_SAMPLING
    ),
    aten.cudnn_grid_sampler_backward.default: lambda x, grid, dy: aten.grid_sampler_2d_backward(
        dy, x, grid, *_CUDNN_SAMPLING, [True, True]
    ),
    aten.frac.default: lambda x: x - x.trunc(),
    aten.hardshrink_backward.default: _shrink_gradient,
    aten.index_fill.int_Scalar: _index_fill,
    aten.index_fill.int_Tensor: _index_fill,
    aten.nll_loss_forward.default: _loss,
    aten.nll_loss2d_forward.default: _loss,
    aten.roll.default: _roll,
    aten.softshrink_backward.default: _shrink_gradient,
    aten.split_with_sizes.default: _split,
}
# These build on PyTorch's decompositions, most of which take indices that the ops refuse.
_WRAPPERS = {
    "col2im": folding_columns,
    "im2col": unfolding_columns,
    "index_add": _checking_along,
    "index_copy": _checking_along,
    "max_unpool2d": _unpooling_planes,
    "max_unpool3d": _unpooling_planes,
    "take": _checking_take,
    "unfold_backward": folding_windows,
}


@functools.cache
def decompositions() -> dict[Any, Decomposition]:
    table = dict(core_aten_decompositions())
    table |= get_decompositions([getattr(aten, name) for name in _BEYOND_CORE.split()])
    table |= _OWN | foreach_decompositions()
    for name, wrap in _WRAPPERS.items():
        op = getattr(aten, name).default
        table[op] = wrap(name, table[op])
    # Autograd has run by now, and this one would hand its gradient the wrong saved tensor.
    table.pop(aten._scaled_dot_product_flash_attention_for_cpu.default, None)
    table.pop(aten.bernoulli.default, None)  # It would not check the chances.
    return {op: _checking_scalars(op, rule) for op, rule in table.items() if op not in RULES}
