"""Runs one of Fusor's own ops by itself, as compiled autograd does with another backend."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, GraphModule

from fusor.torch._compile import current_flags
from fusor.torch._eager import example_layout
from fusor.torch._layout import Layout
from fusor.torch._own_ops import FAKES, random
from fusor.torch._planner import Planner
from fusor.torch._splice import elements_before
from fusor.torch._traced import Traced


@functools.lru_cache(maxsize=256)
def _plan(op: Any, signature: tuple[Any, ...], _flags: Any) -> Callable[[list[Any]], Any]:
    graph = Graph()
    tensors: list[Any] = []

    def operand(described: Any) -> Any:
        if not isinstance(described, Layout):
            return list(described) if isinstance(described, tuple) else described
        node = graph.placeholder(f"x{len(tensors)}")
        node.meta["val"] = described.empty()
        tensors.append(node.meta["val"])
        return node

    with torch._subclasses.FakeTensorMode():
        arguments = tuple(map(operand, signature))
        call = graph.call_function(op, arguments)
        call.meta["val"] = FAKES[op](*torch.fx.node.map_arg(arguments, lambda x: x.meta["val"]))
    output = graph.output(call)
    if isinstance(call.meta["val"], list):
        output.meta["val"] = call.meta["val"]
        output.args = (elements_before(output, call),)
    options = {} if op is random else {"dnn": signature[-1]}
    module = GraphModule({}, graph)
    # A fallback would be this very op.
    if why := Traced(module, {}).refusal(call):
        raise RuntimeError(f"{op} cannot run: {why}")
    return Planner(module, {}, options).plan(tensors)


def _describe(argument: Any) -> Any:
    if isinstance(argument, torch.Tensor):
        return example_layout(argument)
    return tuple(argument) if isinstance(argument, list) else argument


def _run(op: Any, *arguments: Any) -> Any:
    plan = _plan(op, tuple(map(_describe, arguments)), current_flags())
    return plan([x for x in arguments if isinstance(x, torch.Tensor)])


for _op in FAKES:
    torch.library.impl(_op.name(), "default", functools.partial(_run, _op))
