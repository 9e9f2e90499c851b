"""What is known of an attention's mask when it is compiled.

While it is traced, a model cannot look at its mask, so it spells out even a plain causal one. A
kernel that is told so skips half of its work.
"""

from typing import Any, NamedTuple

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from fusor.torch._eager import outside_tracing
from fusor.torch._nodes import aten, is_mutation, is_random

_CONJUNCTIONS = (aten.bitwise_and.Tensor, aten.logical_and.default)
# PyTorch gives cuDNN this in place of minus infinity.
_LOW = torch.finfo(torch.float16).min


class MaskFacts(NamedTuple):
    hides_later_keys: bool = False
    # Whether the bias does nothing else.
    is_needless: bool = False


class _FixedValues:
    """The values of the nodes that depend on no input."""

    def __init__(self) -> None:
        self._values: dict[Node, Any] = {}

    def of(self, node: Node) -> Any:
        """Or None."""
        sources = [node]
        found = {node}
        for source in sources:
            if not _is_pure(source):
                return None
            fresh = [each for each in source.all_input_nodes if each not in found]
            found.update(fresh)
            sources += fresh
        for source in sorted(found - self._values.keys()):
            args, kwargs = map_arg((source.args, source.kwargs), self._values.__getitem__)
            self._values[source] = source.target(*args, **kwargs)
        return self._values[node]

    def hidden_by(self, node: Node) -> Any:
        """Where a mask is surely false, or a bias surely minus infinity."""
        if node.target is aten.expand.default:
            return self.hidden_by(node.args[0])
        if (value := self.of(node)) is not None:
            return ~value if value.dtype == torch.bool else value == -torch.inf
        if node.target in _CONJUNCTIONS and all(map(_is_mask, node.args)):
            return self.hidden_by(node.args[0]) | self.hidden_by(node.args[1])
        if node.target is aten.where.self:
            return self.hidden_by(node.args[0]) & self.hidden_by(node.args[2])
        return False


def _is_pure(node: Node) -> bool:
    op = node.target
    is_known = getattr(op, "namespace", None) == "aten" and "empty" not in op.__name__
    return is_known and not is_random(node) and not is_mutation(node)


def _is_mask(node: Node) -> bool:
    return bool(node.meta["val"].dtype == torch.bool)


def study_mask(bias: Node, queries: Any, keys: Any) -> MaskFacts:
    if not (isinstance(queries, int) and isinstance(keys, int)) or min(queries, keys) < 2:
        return MaskFacts()
    while bias.target is aten.expand.default:
        bias = bias.args[0]
    with outside_tracing():
        fixed = _FixedValues()
        value, hidden = fixed.of(bias), fixed.hidden_by(bias)
        if value is not None and not value.any():
            return MaskFacts(is_needless=True)
        if hidden is False:
            return MaskFacts()
        device = bias.meta["val"].device
        is_later = torch.ones(queries, keys, dtype=torch.bool, device=device).triu(1)
        # A low number hides a key only from a query that has another with no bias.
        if value is not None and ((value == 0) & ~is_later).any(-1).all():
            hidden = value <= _LOW
            if torch.where(is_later, hidden, value == 0).all():
                return MaskFacts(hides_later_keys=True, is_needless=True)
        return MaskFacts(hides_later_keys=bool((hidden | ~is_later).all()))
