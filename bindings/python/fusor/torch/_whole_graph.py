"""Runs Dynamo's graph in PyTorch, where tracing it would change its meaning."""

from typing import Any

import torch
from torch._dynamo.graph_bytecode_inputs import get_external_object_by_index
from torch.fx import GraphModule, Interpreter, Node

from fusor.torch._calls import name_of, nodes_in, views_behind, written_by
from fusor.torch._eager import example
from fusor.torch._events import warn_of_fallback
from fusor.torch._sources import Line, line_of

_STREAM_METHODS = ("query", "record_event", "synchronize", "wait_event", "wait_stream")


def _stream_of(node: Node) -> int | None:
    """Dynamo only notes the `with` block of a stream on each node."""
    index: int | None = node.meta.get("custom", {}).get("stream")
    return index


def _unwritable_view(target: Node) -> str:
    """Tracing turns a write through a view into a new base, and gets it wrong for these."""
    tensor = target.meta["example_value"]
    sizes, strides = (list(map(example, each)) for each in (tensor.shape, tensor.stride()))
    if 0 not in sizes and any(n != 1 and step == 0 for n, step in zip(sizes, strides, strict=True)):
        return "expand"
    names = map(name_of, views_behind(target))
    return next((name for name in names if name in ("as_strided", "unfold")), "")


def refusal(module: GraphModule) -> str:
    """Why it must not be traced, or nothing."""
    for node in nodes_in(module):
        if _stream_of(node) is not None:
            return "it switches streams"
        if node.op == "call_method" and node.target in _STREAM_METHODS:
            return f"tracing would drop its call of {node.target}"
        if name_of(node) == "multilabel_margin_loss":
            return "tracing would count the padding of multilabel_margin_loss"
        for view in filter(None, map(_unwritable_view, written_by(node))):
            return f"it writes through a view that {view} made"
    return ""


class _OnItsStreams(Interpreter):
    def run_node(self, node: Node) -> Any:
        if (index := _stream_of(node)) is None:
            return super().run_node(node)
        with torch.cuda.stream(get_external_object_by_index(index)):
            return super().run_node(node)


def run_in_pytorch(module: GraphModule, why: str, *arguments: Any) -> Any:
    if torch._guards.detect_fake_mode() is None:
        calls = (line_of(node) for node in module.graph.nodes if node.op.startswith("call"))
        warn_of_fallback(f"A whole graph runs in PyTorch: {why}", next(calls, Line()))
    interpreter = _OnItsStreams(module)
    interpreter.extra_traceback = False
    return interpreter.run(*arguments)
