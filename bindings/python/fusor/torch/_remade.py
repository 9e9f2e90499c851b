"""What backward computes again, where PyTorch would choose to save it."""

import operator

import torch
from torch.fx import Graph, Node
from torch.utils.checkpoint import CheckpointPolicy

from fusor.torch._eager import example
from fusor.torch._nodes import PRODUCTS, aten, is_forward, is_pointwise, is_returned, is_view
from fusor.torch._splice import call_before

_MOST_STEPS = 24


def _keeps_values(node: Node) -> bool:
    return is_view(node) or node.target in (operator.getitem, aten._to_copy.default)


def _steps_from_products(last: Node) -> list[Node]:
    """Those that make it from the results of products alone, or else none."""
    steps = [last]
    for step in steps:
        if len(steps) > _MOST_STEPS or not (_keeps_values(step) or is_pointwise(step)):
            return []
        steps += [x for x in step.all_input_nodes if x.target not in PRODUCTS and x not in steps]
    return steps


def _origins(node: Node) -> set[Node]:
    """The products, or the parts of one, that it comes from."""
    if node.target in (*PRODUCTS, operator.getitem, aten.slice.Tensor):
        return {node}
    return set().union(*map(_origins, node.all_input_nodes))


def _remake(steps: list[Node]) -> None:
    for step in steps:
        step.meta.setdefault("recompute", CheckpointPolicy.MUST_RECOMPUTE)


def remake_gated_activations(joint: Graph) -> None:
    """Such as SwiGLU, whose gradient reads both factors anyway."""
    for product in joint.nodes:
        if product.target not in PRODUCTS or not is_forward(product):
            continue
        operand = gate = product.args[-2]
        while _keeps_values(gate):
            gate = gate.args[0]
        if gate.target is not aten.mul.Tensor or len(gate.all_input_nodes) != 2:
            continue
        steps = _steps_from_products(operand)
        if steps and _origins(gate.args[0]).isdisjoint(_origins(gate.args[1])):
            _remake(steps)


def remake_log_softmaxes(joint: Graph) -> None:
    """The logits are in memory already, and the loss needs only one result from each row."""

    def is_part(node: Node) -> bool:
        is_large = is_pointwise(node) and all(example(n) != 1 for n in node.meta["val"].shape)
        return str(node.meta.get("original_aten")) == str(aten._log_softmax.default) and is_large

    for product in joint.nodes:
        if product.target not in PRODUCTS or not is_forward(product):
            continue
        steps = [product]
        for step in steps:
            users = (x for x in step.users if is_forward(x) and x not in steps)
            steps += [
                x for x in users if _keeps_values(x) or x.target is aten.clone.default or is_part(x)
            ]
        if any(map(is_part, steps)) and not any(map(is_returned, steps)):
            _remake(steps[1:])


def remake_repeated_indices(joint: Graph) -> None:
    """They are smaller before, and a gather's gradient can then see that they repeat."""
    for node in joint.find_nodes(op="call_function", target=aten.repeat.default):
        if is_forward(node) and node.meta["val"].dtype == torch.int64:
            # The program may change what it repeated.
            node.update_arg(0, call_before(node, aten.clone.default, node.args[0]))
            steps = [node]
            for step in steps:
                steps += filter(is_view, step.users)
            _remake(steps)
