"""Splits the joint graph into a forward and a backward one."""

from typing import Any

import torch
from torch._functorch import config
from torch._functorch.compile_utils import fx_graph_cse
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._prims_common import suggest_memory_format
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import has_free_symbols

from fusor.torch._nodes import aten, has_effects, is_forward, is_random
from fusor.torch._own_ops import max_pool_gradient
from fusor.torch._padding import pad_odd_products
from fusor.torch._remade import (
    remake_gated_activations,
    remake_log_softmaxes,
    remake_repeated_indices,
)
from fusor.torch._saved import mend_saved_tensors
from fusor.torch._splice import call_before

_MAX_POOL_RANKS = {
    aten.max_pool2d_with_indices_backward.default: 2,
    aten.max_pool3d_with_indices_backward.default: 3,
}
# Of their second operand, the forward pass's input, these read only the size and the layout.
_SIZE_READERS = [
    getattr(aten, f"{name}{rank}d_backward").default
    for name in ("avg_pool", "_adaptive_avg_pool", "reflection_pad", "replication_pad")
    for rank in (2, 3)
]
_SERIAL_NUMBER = "fusor_serial_number"


def _blank_like(place: Node, x: torch.Tensor) -> Node:
    options = {"dtype": x.dtype, "device": x.device, "memory_format": suggest_memory_format(x)}
    return call_before(place, aten.empty.memory_format, list(x.shape), **options)


def _drop_needless_operands(joint: GraphModule) -> None:
    for node in list(joint.graph.nodes):
        if rank := _MAX_POOL_RANKS.get(node.target):
            dy, x, window, stride, padding, dilation, ceil_mode, _ = node.args
            if set(dilation) == {1}:
                node.target = max_pool_gradient
                node.args = dy, x, rank, window, stride, padding, ceil_mode
        elif node.target is aten.native_batch_norm_backward.default and node.args[7]:
            node.update_arg(3, None)  # Training does not read the running statistics.
            node.update_arg(4, None)
        elif node.target in _SIZE_READERS and not has_free_symbols(x := node.args[1].meta["val"]):
            node.update_arg(1, _blank_like(node, x))
    joint.graph.eliminate_dead_code()


def _is_only_an_effect(node: Node) -> bool:
    return has_effects(node) and not node.users and node.meta.get("val") is None


def _pin_to_their_sides(joint: GraphModule) -> None:
    """An event's record would run in both graphs, and `_unique` be saved with a wrong size."""
    for node in joint.graph.nodes:
        if _is_only_an_effect(node) or node.target is aten._unique.default:
            side = "forward" if is_forward(node) else "backward"
            node.meta["partitioner_tag"] = f"must_be_in_{side}"


def _merge_common_work(joint: GraphModule) -> None:
    """PyTorch's pass would also merge two draws of `randn_like`, or two records of an event."""
    for i, node in enumerate(joint.graph.nodes):
        if is_random(node) or _is_only_an_effect(node):
            node.update_kwarg(_SERIAL_NUMBER, i)
    joint.graph = fx_graph_cse(joint.graph)
    for node in joint.graph.nodes:
        if _SERIAL_NUMBER in node.kwargs:
            node.kwargs = {name: x for name, x in node.kwargs.items() if name != _SERIAL_NUMBER}


def partition(
    joint: GraphModule, inputs: Any, *, num_fwd_outputs: int, **options: Any
) -> tuple[GraphModule, GraphModule]:
    _drop_needless_operands(joint)
    pad_odd_products(joint.graph)
    _pin_to_their_sides(joint)
    if config.cse:
        _merge_common_work(joint)
    remake_gated_activations(joint.graph)
    remake_log_softmaxes(joint.graph)
    remake_repeated_indices(joint.graph)
    with config.patch(cse=False):
        forward, backward = min_cut_rematerialization_partition(
            joint, inputs, num_fwd_outputs=num_fwd_outputs, **options
        )
    mend_saved_tensors(forward.graph, backward.graph, num_fwd_outputs)
    forward.recompile()
    backward.recompile()
    return forward, backward
