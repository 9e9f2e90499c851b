"""Lets PyTorch's collectives overlap the work around them."""

from torch.fx import Graph, Node

from fusor.torch._nodes import has_effects, is_random


def is_collective(node: Node) -> bool:
    """Or the wait for one."""
    return "c10d" in getattr(node.target, "namespace", "")


def _is_wait(node: Node) -> bool:
    return is_collective(node) and node.target.overloadpacket.__name__ == "wait_tensor"


def delay_waits(graph: Graph) -> None:
    """Moves each wait, with what depends on it, as far as the next effect.

    Collectives are effects, so they keep their order, and no more are in flight than before.
    """
    delayed: dict[Node, None] = {}
    for node in list(graph.nodes):
        if _is_wait(node):
            delayed[node] = None
        elif node.op == "output" or has_effects(node) or is_random(node):
            for each in delayed:
                node.prepend(each)
            delayed = {}
        elif any(source in delayed for source in node.all_input_nodes):
            delayed[node] = None
