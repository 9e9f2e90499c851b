"""`F.interpolate` as one op, whose gradient is the same op.

PyTorch's decompositions differ from its kernels, and their gradients are scatters.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch._prims_common import suggest_memory_format

from fusor.torch._eager import run_on_zeros
from fusor.torch._layout import Layout
from fusor.torch._taps import Taps, interpolation


def taps_of_resize(
    x: Layout,
    sizes: Sequence[int],
    mode: str,
    align_corners: bool,
    factors: Sequence[float] | None,
    is_gradient: bool,
) -> dict[int, Taps]:
    """By dimension. The arguments are those of `resize`."""
    found = {}
    for axis, (given, wanted) in enumerate(zip(x.dims[2:], sizes, strict=True)):
        old, new = (wanted, given) if is_gradient else (given, wanted)
        factor = factors[axis] if factors else None
        taps = interpolation(old, new, mode, align_corners, factor, x.dtype == torch.float64)
        found[axis + 2] = taps.transposed() if is_gradient else taps
    return found


def _empty_result(x: Any, sizes: Sequence[int], *_: Any) -> Any:
    dims, memory_format = (*x.shape[:2], *sizes), suggest_memory_format(x)
    return torch.empty(dims, dtype=x.dtype, device=x.device, memory_format=memory_format)


@torch.library.custom_op("fusor::resize", mutates_args=())
def resize(
    x: torch.Tensor,
    sizes: Sequence[int],
    mode: str,
    align_corners: bool,
    factors: Sequence[float] | None,
    is_gradient: bool,
) -> torch.Tensor:
    """`sizes` are the result's, after its batch and channels."""
    layout = Layout(x.dtype, tuple(x.shape), x.stride(), x.device)
    y = x.to(torch.promote_types(x.dtype, torch.float32))
    for dim, taps in taps_of_resize(
        layout, sizes, mode, align_corners, factors, is_gradient
    ).items():
        positions = torch.tensor(taps.positions, device=x.device)
        terms = y.movedim(dim, -1)[..., positions] * torch.tensor(taps.weights).to(y)
        y = terms.where(positions >= 0, 0).sum(-1).movedim(-1, dim)
    return _empty_result(x, sizes).copy_(y)


def _keep_arguments(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    x, _, *options, is_gradient = inputs
    ctx.arguments = x.shape[2:], *options, not is_gradient


def _gradient(ctx: Any, dy: Any) -> tuple[Any, ...]:
    return resize(dy, *ctx.arguments), *[None] * len(ctx.arguments)


resize.register_fake(_empty_result)
resize.register_autograd(_gradient, setup_context=_keep_arguments)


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
    if mode == "area" or antialias or not y.is_floating_point():
        return y
    factors = None if factors is None or recompute_scale_factor else list(map(float, factors))
    return resize(input.to(y.dtype), y.shape[2:], mode, bool(align_corners), factors, False)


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
