"""What PyTorch traces a model into, and what its forward graph saves for the backward one."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule

from fusor.torch._lowerings import RULES, aten

# In the meta of a forward result that only the backward graph sees.
SAVED = "fusor_saved"


def _split(x: Any, sizes: Sequence[int], dim: int = 0) -> list[Any]:
    return [x.narrow(dim, sum(sizes[:i]), size) for i, size in enumerate(sizes)]


@functools.cache
def decompositions() -> dict[Any, Any]:
    beyond_core = """
        _log_softmax _softmax elu gelu hardtanh leaky_relu linalg_vector_norm
        native_group_norm native_group_norm_backward
        native_layer_norm native_layer_norm_backward reflection_pad2d replication_pad2d
        upsample_bilinear2d upsample_nearest2d
    """
    table = dict(core_aten_decompositions())
    table |= get_decompositions([getattr(aten, name) for name in beyond_core.split()])
    table[aten.split_with_sizes.default] = _split
    # Autograd has run by now, and this one would hand its gradient the wrong saved tensor.
    table.pop(aten._scaled_dot_product_flash_attention_for_cpu.default, None)
    return {op: rule for op, rule in table.items() if op not in RULES}


def _drop_needless_operands(joint: GraphModule) -> None:
    for node in list(joint.graph.nodes):
        if node.target is aten.max_pool2d_with_indices_backward.default:
            # Finding each maximum again costs less than storing an int64 for it.
            if set(node.args[5]) == {1}:
                node.update_arg(7, None)
        elif node.target is aten.native_batch_norm_backward.default and node.args[7]:
            node.update_arg(3, None)  # Training does not read the running statistics.
            node.update_arg(4, None)
        elif node.target in (aten.alias.default, aten.detach.default):
            node.replace_all_uses_with(node.args[0], lambda user: user.op != "output")
    joint.graph.eliminate_dead_code()


def partition(
    joint: GraphModule, inputs: Any, *, num_fwd_outputs: int, **options: Any
) -> tuple[GraphModule, GraphModule]:
    _drop_needless_operands(joint)
    forward, backward = min_cut_rematerialization_partition(
        joint, inputs, num_fwd_outputs=num_fwd_outputs, **options
    )
    results = forward.graph.output_node().args[0]
    for node in set(results[num_fwd_outputs:]) - set(results[:num_fwd_outputs]):
        if isinstance(node, torch.fx.Node):
            node.meta = node.meta | {SAVED: True}
    return forward, backward
