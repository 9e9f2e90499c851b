"""The rewrites that a whole graph gets, before it is split into forward and backward."""

import os
from typing import Any

from torch.fx import Graph, GraphModule, Node

from fusor.torch._attention import rewrite_attention
from fusor.torch._nodes import aten, is_view, missized
from fusor.torch._random import rewrite_random
from fusor.torch._seeds import Seeds


def _reads_only_values(user: Node) -> bool:
    """A view, a result or a custom op would show whether its operand requires a gradient."""
    return getattr(user.target, "namespace", None) == "aten" and not is_view(user)


def _bypass_aliases(graph: Graph) -> None:
    for node in reversed(graph.nodes):
        if node.target in (aten.alias.default, aten.detach.default):
            node.replace_all_uses_with(node.args[0], _reads_only_values)
            if not node.users:
                graph.erase_node(node)


def rewrite(module: GraphModule, options: dict[str, Any]) -> None:
    graph = module.graph
    _bypass_aliases(graph)
    seeds, unsized = Seeds(graph), missized(graph)
    dnn = options.get("dnn") or os.environ.get("FUSOR_DNN") or "auto"
    for node in [node for node in graph.nodes if node not in unsized]:
        rewrite_random(node, seeds)
        rewrite_attention(node, seeds, dnn)
    module.recompile()
