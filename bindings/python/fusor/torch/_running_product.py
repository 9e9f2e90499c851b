"""`cumprod` with a gradient of linear size. PyTorch would trace a loop over the dimension."""

from collections.abc import Callable
from typing import Any

import torch


def _sum_from_each_on(x: Any, dim: int) -> Any:
    return x.flip(dim).cumsum(dim).flip(dim)


class RunningProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Any, dim: int, compute: Callable[[], Any]) -> Any:
        context.save_for_backward(x)
        context.dim = dim
        return compute()

    @staticmethod
    def backward(context: Any, dy: Any) -> tuple[Any, None, None]:
        """Each factor is divided out of the products from it on. The first zero is left out of
        them instead, and whatever follows it has no effect."""
        (x,), dim = context.saved_tensors, context.dim
        zeros = (x == 0).cumsum(dim, dtype=torch.int32)
        is_before, is_first = zeros == 0, (zeros == 1) & (x == 0)
        factors = x.to(torch.promote_types(dy.dtype, torch.float32)).masked_fill(is_first, 1)
        terms = dy * factors.cumprod(dim)
        before = _sum_from_each_on(terms.where(is_before, 0), dim) / factors
        at_first = terms.where(~is_before, 0).sum(dim, keepdim=True)
        return before.where(is_before, at_first.where(is_first, 0)).to(x.dtype), None, None
