"""Keeps the gradient of a language model's logits out of an executable's scratch.

It is the largest array of a step, and comes when all saved tensors are still there. So it takes
the place of the saved logits, or else is a tensor that can have the block that they have left.
"""

import math
from typing import Any

import torch
from torch.fx import Graph, Node

from fusor.torch._layout import Layout, reinterpreted
from fusor.torch._nodes import aten, base_of, is_pointwise, is_view
from fusor.torch._traced import Traced

FEWEST_BYTES = 128 << 20
_PLAIN_OPS = (
    aten._to_copy.default,
    aten.clone.default,
    aten.constant_pad_nd.default,
    aten.full.default,
    aten.full_like.default,
    aten.scatter.value,
)


def take_if_unshared(tensors: list[Any], i: int) -> bool:
    """Whether nothing else refers to that one's memory. The list gets another tensor on it."""
    tensors[i] = reinterpreted(tensors[i], tensors[i].shape, tensors[i].stride())
    storage = tensors[i].untyped_storage()
    # Those two. Memory that can be resized is PyTorch's own.
    return bool(torch._C._storage_Use_Count(storage._cdata) == 2 and storage.resizable())


def _count(traced: Traced, node: Node) -> int:
    layout = traced.known(node)
    return math.prod(layout.dims) if type(layout) is Layout else 0


def _only_source(traced: Traced, gradient: Node) -> Node | None:
    """The one large argument that it follows from, element by element, if it has no other use."""
    least, steps = _count(traced, gradient) // 2, [gradient]
    for step in steps:
        is_plain = is_pointwise(step) or is_view(step) or step.target in _PLAIN_OPS
        if not is_plain and step.op != "placeholder":
            return None
        steps += [x for x in step.all_input_nodes if _count(traced, x) > least and x not in steps]
    sources = [step for step in steps if step.op == "placeholder"]
    readers = sources.copy()
    for reader in readers:
        if reader is not gradient and reader.target is not aten.full_like.default:
            readers += [x for x in reader.users if x not in readers]
    return sources[0] if len(sources) == 1 and set(readers) <= set(steps) else None


def find_homes(graph: Graph, traced: Traced, arguments: list[Any]) -> dict[Node, Node | None]:
    """For each such gradient, the argument that it may overwrite, or None."""
    products = graph.find_nodes(op="call_function", target=aten.mm.default)
    operands = [base_of(product.args[0]) for product in products]
    places = graph.find_nodes(op="placeholder")
    homes: dict[Node, Node | None] = {}
    for node in dict.fromkeys(operands):
        layout, count = traced.known(node), _count(traced, node)
        if not count or count * layout.dtype.itemsize < FEWEST_BYTES or operands.count(node) < 2:
            continue
        if node.op == "placeholder" or not (source := _only_source(traced, node)):
            continue
        i = places.index(source)
        fits = _count(traced, source) == count and arguments[i].dtype == layout.dtype
        if fits and arguments[i].is_contiguous() and take_if_unshared(arguments, i):
            homes[node] = source
        elif _count(traced, source) < count:
            homes[node] = None
    return homes
