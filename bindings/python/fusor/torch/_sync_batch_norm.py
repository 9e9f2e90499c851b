"""A `SyncBatchNorm` that can be traced. PyTorch's reads its counts on the host."""

from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as collectives


class _SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Any, group: Any) -> Any:
        ctx.group = group
        return collectives.wait_tensor(collectives.all_reduce(x, "sum", group))

    @staticmethod
    def backward(ctx: Any, dy: Any) -> tuple[Any, None]:
        total = collectives.all_reduce(dy.contiguous(), "sum", ctx.group)
        return collectives.wait_tensor(total), None


def _statistics(x: Any, group: Any) -> tuple[Any, Any, Any]:
    """The count, mean and variance of each channel over all ranks, from one collective."""
    count = x.numel() // x.shape[1]
    others = [0, *range(2, x.dim())]
    variance, mean = torch.var_mean(x, others, correction=0) if count else (x.sum(others),) * 2
    own = torch.stack([torch.full_like(mean, count), mean, variance])
    ranks = torch.arange(dist.get_world_size(group), device=x.device)
    placed = torch.where(ranks.view(-1, 1, 1) == dist.get_rank(group), own, 0)
    counts, means, variances = _SumOverRanks.apply(placed, group).unbind(1)
    total = counts.sum(0)
    mean = (counts * means).sum(0) / total
    return total, mean, (counts * (variances + (means - mean) ** 2)).sum(0) / total


class _Traceable(torch.nn.SyncBatchNorm):
    def forward(self, x: Any) -> Any:
        if not (self.training and dist.is_initialized()):
            return super().forward(x)
        self._check_input_dim(x)
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        count, mean, variance = _statistics(wide, self.process_group or dist.group.WORLD)
        if self.track_running_stats:
            self._track(mean.detach(), (variance * count / (count - 1)).detach())
        scale = torch.rsqrt(variance + self.eps)
        scale = scale if self.weight is None else scale * self.weight
        dims = [-1] + [1] * (x.dim() - 2)
        y = (wide - mean.view(dims)) * scale.view(dims)
        return (y if self.bias is None else y + self.bias.view(dims)).to(x.dtype)

    def _track(self, mean: Any, variance: Any) -> None:
        self.num_batches_tracked.add_(1)
        share = 1 / self.num_batches_tracked if self.momentum is None else self.momentum
        for running, value in ((self.running_mean, mean), (self.running_var, variance)):
            running.copy_(running * (1 - share) + value * share)


def convert_sync_batchnorm(module: Any, process_group: Any = None) -> Any:
    """As `torch.nn.SyncBatchNorm`'s, but the layers compile around their collective."""
    converted = torch.nn.SyncBatchNorm.convert_sync_batchnorm(module, process_group)
    for layer in converted.modules():
        if type(layer) is torch.nn.SyncBatchNorm:
            layer.__class__ = _Traceable
    return converted
