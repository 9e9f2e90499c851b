"""Decomposes the `_foreach` ops, which optimizers use, into one op for each tensor."""

from collections.abc import Callable
from typing import Any

import torch

from fusor.torch._nodes import aten

Function = Callable[..., Any]

_NAMED_ALIKE = """
    abs acos add asin atan ceil clamp_max clamp_min cos cosh div erf erfc exp expm1 floor frac lerp
    log log10 log1p log2 mul neg pow reciprocal round rsqrt sigmoid sign sin sinh sqrt sub tan
    tanh trunc
"""
_OTHERS: dict[str, Function] = {
    "addcdiv": lambda x, y, z, value=1: torch.addcdiv(x, y, z, value=value),
    "addcmul": lambda x, y, z, value=1: torch.addcmul(x, y, z, value=value),
    "copy": aten.copy.default,
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "norm": lambda x, ord=2, dtype=None: torch.linalg.vector_norm(x, ord, dtype=dtype),
    "zero": torch.zeros_like,
}
# These have a scalar for each tensor in one more tensor, on the CPU.
_LEFT_ALONE = (aten._foreach_addcdiv.Tensor, aten._foreach_addcmul.Tensor)


def _for_each(function: Function) -> Function:
    def decompose(*args: Any, **kwargs: Any) -> Any:
        counts = {len(x) for x in args if isinstance(x, list | tuple)}
        if len(counts) != 1 or counts == {0}:
            return NotImplemented  # PyTorch says what is wrong.
        return [
            function(*(x[i] if isinstance(x, list | tuple) else x for x in args), **kwargs)
            for i in range(min(counts))
        ]

    return decompose


def foreach_decompositions() -> dict[Any, Function]:
    functions = {name: getattr(torch, name) for name in _NAMED_ALIKE.split()} | _OTHERS
    table = {}
    for name, function in functions.items():
        packet = getattr(aten, f"_foreach_{name}")
        for op in (getattr(packet, overload) for overload in packet.overloads()):
            if not op._schema.is_mutable and op not in _LEFT_ALONE:
                table[op] = _for_each(function)
    return table
