"""What the calls in Dynamo's graph are, and what they do to memory."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

_IN_PLACE_OPERATORS = """
    iadd iand ifloordiv ilshift imod imul ior ipow irshift isub itruediv ixor setitem
""".split()  # noqa: SIM905
_NOT_IN_PLACE = ("and_", "detach_", "or_", "requires_grad_")


def graphs_in(module: GraphModule) -> list[GraphModule]:
    """Itself, and those that it has for checkpoints and the like."""
    return [each for each in module.modules() if isinstance(each, GraphModule)]


def nodes_in(module: GraphModule) -> list[Node]:
    return [node for each in graphs_in(module) for node in each.graph.nodes]


def name_of(node: Node) -> str:
    """Of the method, or the function of PyTorch's, that it calls. Otherwise nothing."""
    if node.op == "call_method":
        return str(node.target)
    if node.op != "call_function":
        return ""
    if isinstance(node.target, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        namespace, _, name = str(node.target).partition(".")
        return name.partition(".")[0] if namespace == "aten" else ""
    module = getattr(node.target, "__module__", None) or ""
    is_known = module.partition(".")[0] in ("torch", "_operator")
    return getattr(node.target, "__name__", "") if is_known else ""


def is_plain(x: Any) -> bool:
    """Whether it is a tensor that is just strides over one storage."""
    plain = torch.Tensor, torch.nn.Parameter, torch._subclasses.FakeTensor
    return (
        type(x) in plain
        and x.layout == torch.strided
        and torch._C._has_storage(x)
        and not x.is_nested
    )


def storage_of(node: Node) -> int | None:
    traced = node.meta.get("example_value")
    return traced.untyped_storage()._cdata if is_plain(traced) else None


def views_behind(node: Node) -> Iterator[Node]:
    """The node, the one that it is a view of, and so on."""
    yield node
    source = node.all_input_nodes[0] if node.all_input_nodes else None
    if source and isinstance(source.meta.get("example_value"), tuple | list):
        source = source.all_input_nodes[0] if source.all_input_nodes else None
    if source and storage_of(source) == storage_of(node):
        yield from views_behind(source)


def _has_inplace_flag(node: Node) -> bool:
    if not inspect.isfunction(node.target):
        return False
    given = dict(zip(inspect.signature(node.target).parameters, node.args, strict=False))
    return bool((given | node.kwargs).get("inplace"))


def written_by(node: Node) -> list[Node]:
    name = name_of(node)
    is_in_place = (
        name.strip("_") in _IN_PLACE_OPERATORS
        or (name.endswith("_") and not name.endswith("__") and name not in _NOT_IN_PLACE)
        or _has_inplace_flag(node)
    )
    targets = tree_leaves((node.args[:1] if is_in_place else (), node.kwargs.get("out")))
    return [target for target in targets if isinstance(target, Node) and storage_of(target)]
