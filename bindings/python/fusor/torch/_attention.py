"""Rewrites each of PyTorch's fused attentions, with its gradient, as Fusor's.

The two go together or not at all, since every kernel has its own dropout and statistics.
"""

import math
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import (
    free_unbacked_symbols,
    has_free_symbols,
    statically_known_true,
)
from torch.utils.checkpoint import CheckpointPolicy

from fusor.torch import _own_ops
from fusor.torch._compile import settings
from fusor.torch._eager import example, example_layout
from fusor.torch._masks import study_mask
from fusor.torch._nodes import aten, is_view
from fusor.torch._repeated_heads import Repeat, replace_sum
from fusor.torch._seeds import Seeds
from fusor.torch._splice import call_before, elements_before, named_arguments, replace_results

_MOST_SCRATCH = 2 << 30
_CUDNN = aten._scaled_dot_product_cudnn_attention.default
_FLASH = aten._scaled_dot_product_flash_attention.default
_GRADIENT_OF = {
    _CUDNN: aten._scaled_dot_product_cudnn_attention_backward.default,
    _FLASH: aten._scaled_dot_product_flash_attention_backward.default,
    aten._scaled_dot_product_efficient_attention.default: (
        aten._scaled_dot_product_efficient_attention_backward.default
    ),
    aten._scaled_dot_product_flash_attention_for_cpu.default: (
        aten._scaled_dot_product_flash_attention_for_cpu_backward.default
    ),
}


class _Call:
    """Of either pass."""

    def __init__(self, node: Node) -> None:
        self.node, self.given = node, named_arguments(node)
        self.qkv = [self.given[name] for name in ("query", "key", "value")]
        self.bias = self.given.get("attn_bias") or self.given.get("attn_mask")
        self.options = [self.given[name] for name in ("dropout_p", "is_causal", "scale")]
        # By result: the nodes that only sum it over the copies of each head.
        self.paths_to_sums: dict[int, list[Node]] = {}

    def simplify_mask(self) -> None:
        if self.bias:
            facts = study_mask(self.bias, *(x.meta["val"].shape[2] for x in self.qkv[:2]))
            self.options[1] = self.options[1] or facts.hides_later_keys
            self.bias = None if facts.is_needless else self.bias

    def order_of(self, result: int) -> list[int]:
        traced = self.node.meta["val"][result]
        is_free = traced is None or result in self.paths_to_sums
        return [0, 1, 2, 3] if is_free else example_layout(traced).order


def _means_the_same(call: _Call, seeds: Seeds) -> bool:
    q, k, v, *bias = tensors = [x.meta["val"] for x in (*call.qkv, call.bias) if x]
    dropout, is_causal, _ = call.options
    return bool(
        all((x.device, x.dtype) == (seeds.device, q.dtype) for x in tensors)
        and not any(map(free_unbacked_symbols, tensors))
        and not any(isinstance(option, Node) for option in call.options)
        and all(x.dim() == 4 and example(x.shape[0] == q.shape[0]) for x in (q, k, v))
        and example(k.shape[1] == v.shape[1])
        and all(x.dim() <= 4 for x in bias)
        and (dropout == 0 or (0 < dropout < 1 and seeds.are_wanted))
        and not call.given.get("return_debug_mask")
        # Its diagonal ends at the last key.
        and not (
            call.node.target is _FLASH
            and is_causal
            and not statically_known_true(q.shape[2] == k.shape[2])
        )
    )


def _pays(call: _Call, uses_cudnn: bool) -> bool:
    """Without cuDNN the scores are stored, which PyTorch's kernels never do."""
    q, k, v = (x.meta["val"] for x in call.qkv)
    depths, is_own_choice = [example(x.shape[3]) for x in (q, v)], call.node.target is _CUDNN
    is_hopper = q.is_cuda and torch.cuda.get_device_capability(q.device) == (9, 0)
    deepest = 256 if is_own_choice and is_hopper else 128
    if not q.is_cuda or (
        uses_cudnn and q.itemsize == 2 and all(d % 8 == 0 and d <= deepest for d in depths)
    ):
        return True
    are_few = statically_known_true(q.shape[2] == 1) or statically_known_true(
        k.shape[2] <= 2 * depths[0]
    )
    return are_few and (uses_cudnn or not call.options[0])


def _overfills_scratch(call: _Call) -> bool:
    """cuDNN's repeatable gradient stores a 16-bit number for each score."""
    q, k, _ = (example_layout(x.meta["val"]) for x in call.qkv)
    return settings().is_deterministic and 2 * math.prod(q.dims[:3]) * k.dims[2] > _MOST_SCRATCH


def _save_bases(node: Node) -> None:
    """A view with gaps or repeats would be copied into backward, and its base is not."""
    while is_view(node) and not example_layout(node.meta["val"]).is_dense:
        if free_unbacked_symbols(node.args[0].meta["val"]):
            return
        node.meta.setdefault("recompute", CheckpointPolicy.MUST_RECOMPUTE)
        node = node.args[0]


def _take_unrepeated_heads(call: _Call, gradients: list[_Call]) -> None:
    keys, values = map(Repeat.find, call.qkv[1:])
    if not (keys and values) or keys.stretched_dims[1] != values.stretched_dims[1]:
        return
    paths = [(keys.path_to_sum(x.node, 1), values.path_to_sum(x.node, 2)) for x in gradients]
    if any(None in pair for pair in paths):
        return
    call.qkv[1:] = keys.heads(call.node), values.heads(call.node)
    for gradient, (of_keys, of_values) in zip(gradients, paths, strict=True):
        gradient.qkv, gradient.paths_to_sums = call.qkv, {1: of_keys or [], 2: of_values or []}


def _rewrite_gradient(call: _Call, log_sum_exp: Node, extras: list[Any]) -> None:
    node, given = call.node, call.given
    wants_bias = call.bias and given.get("grad_input_mask", [False] * 4)[3]
    orders = [d for result in range(4 if wants_bias else 3) for d in call.order_of(result)]
    operands = *call.qkv, given["out"], log_sum_exp, node.args[0]
    gradients = call_before(node, _own_ops.attention_gradients, orders, *operands, *extras)
    results = elements_before(node, gradients)
    for result, path in call.paths_to_sums.items():
        replace_sum(path, results[result])
    replace_results(node, results)


def rewrite_attention(node: Node, seeds: Seeds, dnn: str) -> None:
    if node.target not in _GRADIENT_OF:
        return
    call = _Call(node)
    readers = dict.fromkeys(x for result in node.users if result.args[1] > 0 for x in result.users)
    if any(reader.target is not _GRADIENT_OF[node.target] for reader in readers):
        return
    gradients = list(map(_Call, readers))
    facts = [(each.qkv, each.bias, each.options) for each in (call, *gradients)]
    if facts.count(facts[0]) < len(facts):
        return
    if not (_means_the_same(call, seeds) and _pays(call, dnn != "generated")):
        return
    if gradients and _overfills_scratch(call):
        return
    call.simplify_mask()
    _take_unrepeated_heads(call, gradients)
    drops = bool(call.options[0])
    rounds_up = drops and has_free_symbols([x.meta["val"].shape[2] for x in call.qkv])
    extras = [call.bias, *(seeds.take(node) if drops else (None, 0)), *call.options, rounds_up, dnn]
    forward = call_before(node, _own_ops.attention, call.order_of(0), *call.qkv, *extras)
    y, log_sum_exp = elements_before(node, forward)
    for gradient in gradients:
        _rewrite_gradient(gradient, log_sum_exp, extras)
        for operand in filter(None, (*call.qkv, call.bias)):
            _save_bases(operand)
    replace_results(node, [y])
