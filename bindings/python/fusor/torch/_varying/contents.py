"""What is known to lie in a tensor's padding. Each fact can spare a masked copy for a library."""

import enum
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from torch.fx import Graph, Node

from fusor.torch._merged_sizes import Size
from fusor.torch._nodes import PRODUCTS, aten, base_of, is_pointwise

_RESHAPES = (aten.view.default, aten._unsafe_view.default, aten.unsqueeze.default)
_SAME_ELEMENTS = (aten.permute.default, aten.alias.default, aten.clone.default)
_PARTS = (aten.slice.Tensor, aten.select.int)
_STAMP = "_fusor_has_tame_padding"


class Contents(enum.IntEnum):
    ANYTHING = 0
    # Finite, unless the real elements have the same trouble. A weight of 0 then hides it.
    TAME = 1
    ZEROS = 2


def stamp_as_tame(tensor: Any) -> None:
    """For the backward pass. A hook that moves a saved tensor leaves the stamp behind."""
    setattr(tensor.untyped_storage(), _STAMP, True)


def is_stamped(tensor: Any) -> bool:
    return hasattr(tensor.untyped_storage(), _STAMP)


def worth_masking(graph: Graph, has_varying_rows: Callable[[Node], bool]) -> set[Node]:
    """The left operands whose masked copy can serve every reader, in both passes."""
    found = set()
    for left in (node.args[-2] for node in graph.nodes if node.target in PRODUCTS):
        base = base_of(left)
        if left.target is aten.permute.default:
            found.add(left.args[0])
        elif is_pointwise(base) or base.target is aten._to_copy.default:
            found.add(left)
    return {node for node in found if has_varying_rows(node) and base_of(node).op != "placeholder"}


def _varying_places(factors: Sequence[Size]) -> list[tuple[Size, Size]]:
    counts = itertools.accumulate(factors, operator.mul)
    return [pair for pair in zip(factors, counts, strict=True) if pair[0].free_symbols]


def contents_after(
    node: Node, contents_of: Callable[[Node], Contents], factors_of: Callable[[Node], list[Size]]
) -> Contents:
    def varying(x: Node) -> list[Size]:
        return [size for size in factors_of(x) if size.free_symbols]

    if node.target in _SAME_ELEMENTS:
        return contents_of(node.args[0])
    if node.target in PRODUCTS:
        *others, left, right = node.args
        is_layer = contents_of(left) is Contents.ZEROS and not any(map(varying, (*others, right)))
        return Contents.TAME if is_layer else Contents.ANYTHING
    if node.target in _RESHAPES:
        stays = _varying_places(factors_of(node)) == _varying_places(factors_of(node.args[0]))
    elif node.target in _PARTS and len(node.all_input_nodes) == 1 and len(node.args) > 1:
        stays = type(node.args[0].meta["val"].shape[node.args[1]]) is int
    else:
        return Contents.ANYTHING
    return contents_of(node.args[0]) if stays else Contents.ANYTHING
