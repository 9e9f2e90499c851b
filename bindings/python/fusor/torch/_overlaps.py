"""Sliding windows as views, and their sums as a few shifted arrays. PyTorch would index both."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional as F

Decomposition = Callable[..., Any]
_MOST_OVERLAP = 16


def _pad_along(x: Any, dim: int, before: Any, after: Any) -> Any:
    return F.pad(x, [0, 0] * (x.dim() - 1 - dim) + [before, after])


def _overlap_little(size: Any, step: Any) -> bool:
    return type(size) is type(step) is int and 0 < size <= _MOST_OVERLAP * step


def _added_up(windows: Any, dim: int, step: int, margin: Any, length: Any) -> Any:
    """`dim` counts the windows, and the next dimension runs within one. They start in a margin."""
    count, size = windows.shape[dim : dim + 2]
    windows = windows.float() if windows.dtype in (torch.float16, torch.bfloat16) else windows
    terms = []
    for shift in range(0, size, step):
        part = windows.narrow(dim + 1, shift, min(step, size - shift))
        part = _pad_along(part, dim + 1, 0, step - part.shape[dim + 1]).flatten(dim, dim + 1)
        terms.append(_pad_along(part, dim, shift, length + 2 * margin - count * step - shift))
    return _pad_along(functools.reduce(torch.add, terms), dim, -margin, -margin)


def unfolding_columns(_: str, stock: Decomposition) -> Decomposition:
    def im2col(x: Any, window: Any, dilation: Any, padding: Any, stride: Any) -> Any:
        dims = stock(x, window, dilation, padding, stride).shape  # It checks the arguments.
        x = F.pad(x, [padding[1], padding[1], padding[0], padding[0]])
        # Each turn takes [..., this side, other side] to [..., taps, other side, windows].
        for size, spacing, step in zip(window, dilation, stride, strict=True):
            x = x.unfold(-2, (size - 1) * spacing + 1, step)[..., ::spacing].movedim(-1, -3)
            x = x.transpose(-1, -2)
        return x.reshape(dims).contiguous()

    return im2col


def folding_windows(_: str, stock: Decomposition) -> Decomposition:
    def unfold_backward(dy: Any, dims: Sequence[int], dim: int, size: int, step: int) -> Any:
        if not dims or dy.numel() == 0 or not _overlap_little(size, step):
            return stock(dy, dims, dim, size, step)
        dim %= len(dims)
        return _added_up(dy.movedim(-1, dim + 1), dim, step, 0, dims[dim]).to(dy.dtype).contiguous()

    return unfold_backward


def folding_columns(_: str, stock: Decomposition) -> Decomposition:
    def col2im(x: Any, sizes: Any, window: Any, dilation: Any, padding: Any, stride: Any) -> Any:
        scattered = stock(x, sizes, window, dilation, padding, stride)  # It checks the arguments.
        if set(dilation) != {1} or x.numel() == 0 or not all(map(_overlap_little, window, stride)):
            return scattered
        counts = [(sizes[d] + 2 * padding[d] - window[d]) // stride[d] + 1 for d in (0, 1)]
        image = x.reshape(-1, *window, *counts).permute(0, 3, 1, 4, 2)
        for d in (1, 0):
            image = _added_up(image, 1 + 2 * d, stride[d], padding[d], sizes[d])
        return image.to(x.dtype).reshape(scattered.shape).contiguous()

    return col2im
