"""A gated activation, such as SwiGLU, is not saved: its gradient reads both factors anyway."""

import operator

import torch
from torch.fx import Graph, Node
from torch.utils.checkpoint import CheckpointPolicy

from fusor.torch._nodes import aten, is_forward, is_random, is_view

_PRODUCTS = (aten.mm.default, aten.addmm.default)
_MOST_STEPS = 24


def _keeps_values(node: Node) -> bool:
    return is_view(node) or node.target in (operator.getitem, aten._to_copy.default)


def _is_pointwise(node: Node) -> bool:
    return torch.Tag.pointwise in getattr(node.target, "tags", ()) and not is_random(node)


def _steps_from_products(last: Node) -> list[Node]:
    """Those that make it from the results of products alone, or else none."""
    steps = [last]
    for step in steps:
        if len(steps) > _MOST_STEPS or not (_keeps_values(step) or _is_pointwise(step)):
            return []
        steps += [x for x in step.all_input_nodes if x.target not in _PRODUCTS and x not in steps]
    return steps


def _origins(node: Node) -> set[Node]:
    """The products, or the parts of one, that it comes from."""
    if node.target in (*_PRODUCTS, operator.getitem, aten.slice.Tensor):
        return {node}
    return set().union(*map(_origins, node.all_input_nodes))


def remake_gated_activations(joint: Graph) -> None:
    for product in joint.nodes:
        if product.target not in _PRODUCTS or not is_forward(product):
            continue
        operand = gate = product.args[-2]
        while _keeps_values(gate):
            gate = gate.args[0]
        if gate.target is not aten.mul.Tensor or len(gate.all_input_nodes) != 2:
            continue
        steps = _steps_from_products(operand)
        if steps and _origins(gate.args[0]).isdisjoint(_origins(gate.args[1])):
            for step in steps:
                step.meta.setdefault("recompute", CheckpointPolicy.MUST_RECOMPUTE)
