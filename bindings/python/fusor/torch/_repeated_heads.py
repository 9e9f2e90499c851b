"""For grouped queries, models repeat each head of keys and values. Fusor's op needs no copies."""

import operator
from typing import NamedTuple

from torch.fx import Node

from fusor.torch._nodes import aten
from fusor.torch._splice import call_before

_RESHAPES = (aten.view.default, aten._unsafe_view.default)


def _dims(node: Node) -> list[int]:
    return list(node.meta["val"].shape)


def _is_cast(node: Node) -> bool:
    return (
        node.target is aten._to_copy.default
        and node.meta["val"].device == node.args[0].meta["val"].device
    )


def _sums_copies(node: Node) -> bool:
    return node.target is aten.sum.dim_IntList and node.args[1:] == ([2], True)


def _cast(x: Node, like: Node, place: Node) -> Node:
    dtype = like.meta["val"].dtype
    is_same = x.meta["val"].dtype == dtype
    return x if is_same else call_before(place, aten._to_copy.default, x, dtype=dtype)


class Repeat(NamedTuple):
    """`[batch, heads, length, depth]`, stretched along a new third dimension and merged again."""

    repeated: Node
    source: Node
    stretched_dims: list[int]

    @staticmethod
    def find(repeated: Node) -> "Repeat | None":
        merged = repeated.args[0] if _is_cast(repeated) else repeated
        if merged.target not in _RESHAPES:
            return None
        copy = merged.args[0]
        stretched = copy.args[0] if copy.target is aten.clone.default else copy
        if stretched.target is not aten.expand.default:
            return None
        thin, dims = stretched.args[0], _dims(stretched)
        if thin.target is not aten.unsqueeze.default or len(dims) != 5:
            return None
        if not all(isinstance(size, int) for size in (*dims, *_dims(merged), *_dims(thin))):
            return None
        batch, heads, copies, length, depth = dims
        is_repeat = (
            _dims(thin) == [batch, heads, 1, length, depth]
            and _dims(thin.args[0]) == [batch, heads, length, depth]
            and _dims(merged) == [batch, heads * copies, length, depth]
        )
        return Repeat(repeated, thin.args[0], dims) if is_repeat else None

    def heads(self, place: Node) -> Node:
        return _cast(self.source, self.repeated, place)

    def path_to_sum(self, gradients: Node, result: int) -> list[Node] | None:
        """From that result of a gradient op to its sum over the copies. Empty if it is unused."""
        path = [x for x in gradients.users if x.target is operator.getitem and x.args[1] == result]
        if not any(x.users for x in path):
            return []
        if len(path) > 1:
            return None
        for is_next in (_is_cast, self._splits, _sums_copies):
            readers = list(path[-1].users)
            if len(readers) == 1 and is_next(readers[0]):
                path += readers
            elif is_next is not _is_cast:
                return None
        return path

    def _splits(self, node: Node) -> bool:
        return node.target in _RESHAPES and _dims(node) == self.stretched_dims


def replace_sum(path: list[Node], gradient: Node) -> None:
    """With the gradient of the heads themselves."""
    if path:
        total = path[-1]
        cast = _cast(gradient, total, total)
        total.replace_all_uses_with(call_before(total, aten.unsqueeze.default, cast, 2))
    for node in reversed(path):
        node.graph.erase_node(node)
