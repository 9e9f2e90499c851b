"""Puts new nodes in a traced graph."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves


def call_before(place: Node, op: Callable[..., Any], *args: Any, **kwargs: Any) -> Node:
    """The node is traced, and is on the same side and in the same checkpoint as `place`."""
    with place.graph.inserting_before(place):
        node = place.graph.call_function(op, args, kwargs)
    with detect_fake_mode(tree_leaves(place.meta["val"])), enable_python_dispatcher():
        value = op(*map_arg(args, lambda source: source.meta["val"]), **kwargs)
    node.meta = place.meta | {"val": value}
    return node


def elements_before(place: Node, several: Node) -> list[Node]:
    count = len(several.meta["val"])
    return [call_before(place, operator.getitem, several, i) for i in range(count)]


def replace_results(old: Node, results: Sequence[Node]) -> None:
    """Removes `old`, whose further results must be unused. The new ones get its strides."""
    is_single = isinstance(old.meta["val"], torch.Tensor)
    for user in [old] if is_single else list(old.users):
        if user.users:
            new = results[0 if is_single else user.args[1]]
            new.meta["val"] = user.meta["val"]
            user.replace_all_uses_with(new)
        old.graph.erase_node(user)
    if not is_single:
        old.graph.erase_node(old)


def named_arguments(node: Node) -> dict[str, Any]:
    """With the defaults of the op's schema."""
    parameters = node.target._schema.arguments
    defaults = {each.name: each.default_value for each in parameters}
    return {**defaults, **dict(zip(defaults, node.args, strict=False)), **node.kwargs}
