"""The rewrites that a whole graph gets, before it is split into forward and backward."""

from typing import Any

from torch.fx import GraphModule

from fusor.torch._attention import rewrite_attention
from fusor.torch._nodes import aten
from fusor.torch._random import rewrite_random
from fusor.torch._seeds import Seeds


def rewrite(module: GraphModule, options: dict[str, Any]) -> None:
    graph = module.graph
    for op in (aten.alias.default, aten.detach.default):
        for node in graph.find_nodes(op="call_function", target=op):
            node.replace_all_uses_with(node.args[0], lambda user: user.op != "output")
            if not node.users:
                graph.erase_node(node)
    seeds = Seeds(graph)
    for node in list(graph.nodes):
        rewrite_random(node, seeds)
        rewrite_attention(node, seeds, options.get("dnn") != "generated")
    module.recompile()
