"""`F.interpolate` for tracing, where PyTorch's own decompositions differ from its kernels."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F

from fusor.torch._eager import run_on_zeros
from fusor.torch._nodes import aten


def interpolate(
    input: Any,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    def stock(x: Any, factors: Sequence[float] | None) -> Any:
        options = mode, align_corners, recompute_scale_factor, antialias
        return F.interpolate(x, size, factors, *options)

    factors = None if scale_factor is None else _effective_factors(stock, input, scale_factor)
    y = stock(input, factors)
    if "linear" not in mode or antialias or not y.is_floating_point():
        return y
    dtype, taps = torch.promote_types(y.dtype, torch.float32), []
    for axis, (old, new) in enumerate(zip(input.shape[2:], y.shape[2:], strict=True)):
        places = torch.arange(new, device=y.device).to(dtype).view(-1, *[1] * (y.dim() - 3 - axis))
        if align_corners:
            places = places * ((old - 1) / torch.sym_max(new - 1, 1))
        else:
            step = 1 / factors[axis] if factors and not recompute_scale_factor else old / new
            places = ((places + 0.5) * step - 0.5).clamp(min=0)
        below = places.long().clamp(max=old - 1)
        taps.append((below, (below + 1).clamp(max=old - 1), (places - below).clamp(max=1)))
    return _blend(input.to(dtype), [None, None], taps).to(y.dtype).contiguous()


def _blend(x: Any, indices: list[Any], taps: Sequence[tuple[Any, Any, Any]]) -> Any:
    """A weighted sum. PyTorch's `a + (b - a) * share` turns an infinity into NaN."""
    if not taps:
        return aten._unsafe_index(x, indices)
    (below, above, share), *rest = taps
    a, b = (_blend(x, [*indices, each], rest) for each in (below, above))
    return a * (1 - share) + b * share


def _effective_factors(stock: Callable[..., Any], x: Any, given: Any) -> list[float]:
    """Some kernels ignore the factor of an axis whose size stays, or just doubles."""

    def agree(zeros: Any, *choices: list[float]) -> bool:
        ramp = torch.arange(zeros.numel(), device=zeros.device).view(zeros.shape)
        sample = torch.empty_like(zeros).copy_(ramp * ramp % 251)
        return bool(torch.equal(*(stock(sample, each) for each in choices)))

    factors = list(given) if isinstance(given, Sequence) else [given] * (x.dim() - 2)
    for axis, length in enumerate(x.shape[2:]):
        whole = int(factors[axis])
        if whole in (1, 2) and factors[axis] != whole and length * (factors[axis] - whole) < 1:
            simpler = [*factors[:axis], float(whole), *factors[axis + 1 :]]
            if run_on_zeros(agree, (x, factors, simpler), {}):
                factors = simpler
    return factors
