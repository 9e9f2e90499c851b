"""`torch.cond` and `while_loop`. Their graphs are compiled, and the host decides which one runs."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

# It takes its arguments as one list, which it empties.
Compiled = Callable[[list[Any]], Any]


def _branch(if_true: Compiled, if_false: Compiled) -> Callable[..., Any]:
    def branch(condition: Any, operands: Sequence[Any]) -> Any:
        return (if_true if condition else if_false)(list(operands))

    return branch


def _loop(goes_on: Compiled, step: Compiled) -> Callable[..., Any]:
    def loop(start: Sequence[Any], constants: Sequence[Any]) -> Any:
        state = start
        while goes_on([*state, *constants]):
            state = step([*state, *constants])
        return tuple(x.clone() for x in state) if state is start else tuple(state)

    return loop


def _has_known_inputs(module: GraphModule) -> bool:
    """If not, each value of a counter would be compiled for."""
    inputs = [node.meta.get("val") for node in module.graph.find_nodes(op="placeholder")]
    return all(x is not None and not free_unbacked_symbols(x) for x in inputs)


def compile_subgraphs(module: GraphModule, compile: Callable[[GraphModule], Compiled]) -> None:
    ops = torch.ops.higher_order
    for op, first, combine in ((ops.cond, 1, _branch), (ops.while_loop, 0, _loop)):
        for node in module.graph.find_nodes(op="call_function", target=op):
            names = node.args[first : first + 2]
            graphs = [operator.attrgetter(name.target)(module) for name in names]
            if not node.kwargs and all(map(_has_known_inputs, graphs)):
                node.target = combine(*map(compile, graphs))
                node.args = node.args[:first] + node.args[first + 2 :]
