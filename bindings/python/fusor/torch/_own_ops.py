"""The ops that stand for some of PyTorch's: attention, random ops, and a max pool's gradient.

A seed is `seeds[index]`. Each `order` has a result's dimensions from the outermost in.
An attention names its `dnn` route, since each route draws its own dropout. That depends
on the lengths too, so where they may vary it `rounds_up` to the rungs of a padded plan.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.flop_counter import register_flop_formula

_ATTENTION_OPTIONS = (
    "Tensor? bias, Tensor? seeds, int index, float dropout, bool is_causal, float? scale, "
    "bool rounds_up, str dnn"
)


def _define(name: str, schema: str, fake: Any) -> Any:
    torch.library.define(f"fusor::{name}", schema)
    torch.library.register_fake(f"fusor::{name}", fake)
    FAKES[getattr(torch.ops.fusor, name).default] = fake
    return getattr(torch.ops.fusor, name).default


def _empty(like: Any, dims: Sequence[int], order: Sequence[int], dtype: Any = None) -> Any:
    return torch.empty_permuted(dims, order, dtype=dtype or like.dtype, device=like.device)


def _attention(order: Sequence[int], q: Any, k: Any, v: Any, *_: Any) -> list[Any]:
    wide = torch.promote_types(q.dtype, torch.float32)
    return [_empty(q, (*q.shape[:3], v.shape[3]), order), _empty(q, q.shape[:3], [0, 1, 2], wide)]


def _attention_gradients(orders: Sequence[int], *arguments: Any) -> list[Any]:
    q, k, v, _, _, _, bias, *_ = arguments
    sources = [q, k, v, bias][: len(orders) // 4]
    return [_empty(x, x.shape, orders[4 * i : 4 * i + 4]) for i, x in enumerate(sources)]


def _random(
    seeds: Any, _: int, size: Sequence[int], order: Sequence[int], dtype: Any, *__: Any
) -> Any:
    return _empty(seeds, size, order, dtype)


# Functions that give each op's results, with nothing in them.
FAKES: dict[Any, Any] = {}

attention = _define(
    "attention",
    f"(int[] order, Tensor q, Tensor k, Tensor v, {_ATTENTION_OPTIONS}) -> Tensor[]",
    _attention,
)
# The orders follow one another. A fourth asks for the bias's gradient.
attention_gradients = _define(
    "attention_gradients",
    "(int[] orders, Tensor q, Tensor k, Tensor v, Tensor y, Tensor log_sum_exp, Tensor dy, "
    f"{_ATTENTION_OPTIONS}) -> Tensor[]",
    _attention_gradients,
)
# "uniform" and "integers" are from a up to b, and "normal" has a mean and a deviation.
# "bernoulli" has the chance a, or else `chances`.
random = _define(
    "random",
    "(Tensor seeds, int index, SymInt[] size, int[] order, ScalarType dtype, str distribution, "
    "Scalar a, Scalar b, Tensor? chances) -> Tensor",
    _random,
)


@torch.library.custom_op("fusor::max_pool_gradient", mutates_args=())
def _max_pool_gradient(
    dy: torch.Tensor,
    x: torch.Tensor,
    rank: int,
    window: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,
) -> torch.Tensor:
    name, options = f"max_pool{rank}d_with_indices", (window, stride, padding, [1], ceil_mode)
    _, positions = getattr(torch.ops.aten, name)(x, *options)
    return getattr(torch.ops.aten, f"{name}_backward")(dy, x, *options, positions)


_max_pool_gradient.register_fake(lambda _, x, *__: torch.empty_like(x))
# It finds each maximum again, which costs less than storing an int64 for it.
max_pool_gradient = torch.ops.fusor.max_pool_gradient.default


@register_flop_formula(torch.ops.fusor.attention)
def _attention_flops(_: Any, q: Any, k: Any, v: Any, *__: Any, **___: Any) -> Any:
    """Under a memory budget, PyTorch recomputes first what costs least."""
    return 2 * math.prod(q[:3]) * k[2] * (q[3] + v[3])
