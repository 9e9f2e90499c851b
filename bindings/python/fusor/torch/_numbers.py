"""Python numbers that an executable takes as arguments, so that a new value compiles nothing."""

from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.utils._pytree import tree_leaves

from fusor.torch._layout import Layout

# The ops whose first two operands may be any number, with no check and no special case.
_ARITHMETIC = "add bitwise_and bitwise_or bitwise_xor div eq fmod ge gt le lt mul ne remainder sub"
# Eager checks that these ops' numbers fit the type, so the type must leave no doubt.
_FILLS = ("arange", "clamp", "fill", "full", "full_like", "scalar_tensor")
_HOLD_ANY_INT = (torch.int64, torch.bfloat16, torch.float32, torch.float64)


@dataclass(frozen=True)
class Number(Layout):
    """The scalar that a Python number is passed as."""

    @classmethod
    def of(cls, symbolic: Any, device: torch.device) -> "Number":
        return cls(
            torch.int64 if isinstance(symbolic, torch.SymInt) else torch.float64, (), (), device
        )

    @property
    def example(self) -> float:
        return 1 if self.dtype == torch.int64 else 1.0


def is_symbolic_number(node: Node) -> bool:
    return isinstance(node.meta.get("val"), torch.SymInt | torch.SymFloat)


def takes_as_argument(node: Node, number: Node) -> bool:
    """Whether the node's rule can do without the number's value."""
    if getattr(node.target, "namespace", None) != "aten" or number in node.kwargs.values():
        return False
    name, result = node.target.overloadpacket.__name__, node.meta.get("val")
    if not isinstance(result, torch.Tensor) or any(
        number in x for x in node.args if isinstance(x, list)
    ):
        return False
    if name in _FILLS:
        is_whole = isinstance(number.meta["val"], torch.SymInt) or number.target is torch.sym_float
        return result.dtype in (_HOLD_ANY_INT if is_whole else (torch.float64,))
    return name in _ARITHMETIC.split() and number not in node.args[2:]


def needed_symbols(graph: Graph) -> set[sympy.Symbol]:
    """Those whose values a plan is made for."""
    needed: set[sympy.Symbol] = set()
    for node in graph.nodes:
        values = tree_leaves(node.meta.get("val"))
        if tensors := [x for x in values if isinstance(x, torch.Tensor)]:
            numbers = [
                x.meta["val"]
                for x in node.all_input_nodes
                if isinstance(x.meta.get("val"), torch.SymBool)
                or (is_symbolic_number(x) and not takes_as_argument(node, x))
            ]
            strided = [x for x in tensors if x.layout == torch.strided]
            needed.update(free_symbols([*numbers, *strided, *(x.shape for x in tensors)]))
    return needed
