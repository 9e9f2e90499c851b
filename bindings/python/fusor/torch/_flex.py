"""`flex_attention` as a plain attention, where its functions only mask scores and add to them."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch.fx import GraphModule, Node

from fusor.torch._calls import name_of
from fusor.torch._eager import example_layout

# These do to each element of an array what they do to a scalar.
_ELEMENTWISE = """
    abs add and bool clamp div eq float floordiv ge getitem gt int invert le logical_and logical_not
    logical_or long lt maximum minimum mod mul ne neg new_ones new_zeros or sub to truediv where xor
""".split()  # noqa: SIM905


def _broadcasts(function: GraphModule) -> bool:
    """Whether it takes arrays of indices as well as single ones."""
    for node in function.graph.nodes:
        value = node.meta.get("example_value")
        is_work = node.op not in ("placeholder", "output") and torch.is_tensor(value)
        if is_work and (value.dim() or name_of(node).strip("_") not in _ELEMENTWISE):
            return False
    return True


def _only_adds(score_mod: GraphModule, dtype: torch.dtype) -> bool:
    """A term of another type would be rounded."""
    score, *_ = score_mod.graph.find_nodes(op="placeholder")
    result = score_mod.graph.output_node().args[0]
    if result is score:
        return True
    if list(score.users) != [result] or result.target is not operator.add:
        return False
    terms = [x for x in result.all_input_nodes if x is not score]
    return len(terms) == 1 and getattr(terms[0].meta.get("example_value"), "dtype", None) == dtype


def _attend(
    order: Sequence[int],
    q: Any,
    k: Any,
    v: Any,
    score_mod: GraphModule,
    block_mask: Sequence[Any],
    scale: float,
    _: Any,
    score_tensors: Sequence[Any],
    mask_tensors: Sequence[Any],
) -> tuple[Any, None, None]:
    sizes = *q.shape[:3], k.shape[2]
    indices = [
        torch.arange(size, dtype=torch.int32, device=q.device).view(-1, *[1] * (3 - d))
        for d, size in enumerate(sizes)
    ]
    bias = score_mod(q.new_zeros(()), *indices, *score_tensors)
    bias = bias.where(block_mask[-1](*indices, *mask_tensors), -torch.inf)
    bias = bias + q.new_zeros(1, 1, *sizes[2:])
    is_grouped = bool(q.shape[1] != k.shape[1])
    y = F.scaled_dot_product_attention(q, k, v, bias, scale=scale, enable_gqa=is_grouped)
    return torch.empty_permuted(y.shape, order, dtype=y.dtype, device=y.device).copy_(y), None, None


def plain_attention_for(node: Node) -> Callable[..., Any] | None:
    """What can stand for that call in Dynamo's graph."""
    if node.target is not torch.ops.higher_order.flex_attention or node.kwargs:
        return None
    q, _, _, score_mod, block_mask, *_ = node.args
    module = node.graph.owning_module
    functions = [operator.attrgetter(x.target)(module) for x in (score_mod, block_mask[-1])]
    if (
        any(user.args[1] != 0 and user.users for user in node.users)
        or not all(map(_broadcasts, functions))
        or not _only_adds(functions[0], q.meta["example_value"].dtype)
    ):
        return None
    order = example_layout(node.meta["example_value"][0]).order
    return lambda *arguments: _attend(order, *arguments)
