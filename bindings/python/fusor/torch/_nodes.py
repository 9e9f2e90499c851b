"""What the nodes of an ATen graph do to memory, and to the world."""

import operator

import torch
from torch._functorch._aot_autograd.descriptors import InputMutationAOTOutput
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
PRODUCTS = (aten.mm.default, aten.addmm.default)


def device_of(graph: Graph) -> torch.device:
    """The one that Fusor runs it on: its first GPU, if it has any."""
    values = tree_leaves([node.meta.get("val") for node in graph.nodes])
    gpus = (x.device for x in values if isinstance(x, torch.Tensor) and x.is_cuda)
    return next(gpus, torch.device("cpu"))


def is_view(node: Node) -> bool:
    return bool(getattr(node.target, "is_view", False)) or node.target is aten._unsafe_view.default


def base_of(node: Node) -> Node:
    """The node that owns its memory."""
    source = node.args[0] if node.target is operator.getitem else node
    return base_of(source.args[0]) if is_view(source) else node


def is_returned(node: Node) -> bool:
    return any(user.op == "output" or (is_view(user) and is_returned(user)) for user in node.users)


def missized(graph: Graph) -> set[Node]:
    """Those that follow from `_unique`, whose result PyTorch traces as one element."""
    found: set[Node] = set()
    for node in graph.nodes:
        if node.target is aten._unique.default or not found.isdisjoint(node.all_input_nodes):
            found.add(node)
    return found


def is_forward(node: Node) -> bool:
    """Whether the program did it, and not autograd."""
    return node.meta.get("partitioner_tag") in ("is_forward", "must_be_in_forward")


def is_pointwise(node: Node) -> bool:
    return torch.Tag.pointwise in getattr(node.target, "tags", ()) and not is_random(node)


def is_random(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def is_mutation(node: Node) -> bool:
    return bool(getattr(getattr(node.target, "_schema", None), "is_mutable", False))


def mutated_inputs(graph: Graph) -> set[Node]:
    """Those that the graph writes to, and those that PyTorch does when the graph has returned."""
    results = graph.output_node().meta.get("desc") or ()
    afterwards = [each.mutated_input for each in results if type(each) is InputMutationAOTOutput]
    return {
        node
        for node in graph.find_nodes(op="placeholder")
        if node.meta.get("desc") in afterwards
        or any(is_mutation(user) and user.args[0] is node for user in node.users)
    }


def has_effects(node: Node) -> bool:
    """Whether it may do more than compute its result."""
    op = node.target
    if isinstance(op, torch._ops.OpOverload):
        is_known = op.namespace in ("aten", "prims", "fusor")
        return not is_known or is_mutation(node) or op is aten._print.default
    module = getattr(op, "__module__", "")  # These have the arithmetic on sizes.
    return node.op == "call_function" and module not in ("_operator", "builtins", "math", "torch")


def hoist_mutations(graph: Graph) -> None:
    """Tracing leaves the writes to inputs for last. Moves each to where its value is computed.

    It then comes before the effects that should see it, and needs no copy into a later segment.
    """
    nodes = list(graph.nodes)
    position = {node: i for i, node in enumerate(nodes)}
    last_read = {
        base_of(source): position[node]
        for node in nodes
        if node.op != "output"
        for source in node.all_input_nodes[node.target is aten.copy_.default :]
    }
    first_op = len(graph.find_nodes(op="placeholder"))
    for write in graph.find_nodes(op="call_function", target=aten.copy_.default):
        target, value = write.args[:2]
        ready = max(position[value], last_read.get(target, 0), first_op - 1)
        if target.op == "placeholder" and ready < position[write]:
            nodes[ready].append(write)
