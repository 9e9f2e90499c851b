"""Sizes such as batch × length, under which a linear layer sees its rows.

Such a dimension can keep each batch's padding where it is, if no op cares about the order of its
elements. The reshapes to it and back then move nothing.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, TypeAlias

import sympy
import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from fusor.torch._nodes import PRODUCTS, aten, is_pointwise
from fusor.torch._splice import named_arguments

Size: TypeAlias = sympy.Expr
SizesOf = Callable[[Any], tuple[Size, ...]]
Merged = dict[Size, Sequence[Size]]

_RESHAPES = (aten.view.default, aten._unsafe_view.default)
_BLIND_TO_ORDER = """
    alias amax amin any checked_index detach full full_like mean permute random squeeze sum
    unsqueeze var var_mean
""".split()  # noqa: SIM905


def groups(
    old: Sequence[Size], new: Sequence[Size]
) -> Iterator[tuple[Sequence[Size], Sequence[Size]]]:
    """The shortest runs of dimensions that are known to have as many elements on each side."""
    while old:
        ends = ((i, j) for i in range(1, len(old)) for j in range(1, len(new)))
        i, j = next(
            ((i, j) for i, j in ends if sympy.expand(math.prod(old[:i]) - math.prod(new[:j])) == 0),
            (len(old), len(new)),
        )
        yield old[:i], new[:j]
        old, new = old[i:], new[j:]


def merged_sizes(graph: Graph, sizes_of: SizesOf) -> Merged:
    """Those that a reshape makes of several, with one that varies after the first."""
    reshapes = dict.fromkeys(
        (sizes_of(node.args[0].meta["val"]), sizes_of(node.meta["val"]))
        for node in graph.nodes
        if node.target in _RESHAPES
    )
    merged: Merged = {}
    for sides in reshapes:
        for runs in groups(*([size for size in side if size != 1] for side in sides)):
            whole, factors = sorted(runs, key=len)
            if len(whole) == 1 and any(size.free_symbols for size in factors[1:]):
                merged.setdefault(whole[0], factors)
    return {size: parts for size, parts in merged.items() if merged.keys().isdisjoint(parts)}


def _unmatched(shapes: Sequence[Sequence[Size]]) -> set[Size]:
    """Sizes that must be equal, but that only a guard says are."""
    columns = (set(each) - {1} for each in zip_longest(*map(reversed, shapes), fillvalue=1))
    return {size for column in columns if len(column) > 1 for size in column}


def _ordered_sizes(node: Node, sizes_of: SizesOf) -> set[Size]:
    """Those along which it matters where each element is."""
    name = getattr(getattr(node.target, "overloadpacket", None), "__name__", "")
    if node.op == "output" or node.target is operator.getitem or name.startswith("sym_"):
        return set()
    operands: list[Node] = []
    map_arg((node.args, node.kwargs), operands.append)
    values = tree_leaves([x.meta.get("val") for x in (node, *operands)])
    shapes = [sizes_of(x) for x in values if torch.is_tensor(x)]
    if node.target in _RESHAPES or name in _BLIND_TO_ORDER:
        return set()
    if name in ("_to_copy", "clone", "expand") or is_pointwise(node):
        return _unmatched(shapes)
    if node.target in PRODUCTS:
        *others, (rows, depth), (other_depth, columns) = shapes
        return _unmatched([[depth], [other_depth]]) | _unmatched([*others, [rows, columns]])
    if name == "embedding":
        return set(shapes[1])
    if name in ("gather", "scatter", "slice") and all(shapes):
        return {shape[named_arguments(node)["dim"]] for shape in shapes} | _unmatched(shapes)
    if name == "constant_pad_nd":
        moved = [-1 - i // 2 for i, edge in enumerate(node.args[1]) if edge != 0]
        return {shape[d] for shape in shapes for d in moved}
    return {size for shape in shapes for size in shape}


def spread_sizes(graph: Graph, sizes_of: SizesOf) -> Merged:
    """The merged sizes that can keep their factors' padding."""
    merged = merged_sizes(graph, sizes_of)
    if not merged:
        return merged
    ordered = {size for node in graph.nodes for size in _ordered_sizes(node, sizes_of)}
    return {size: factors for size, factors in merged.items() if size not in ordered}
