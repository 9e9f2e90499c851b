"""`torch.compile(model, backend="fusor")`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.descriptors import PlainAOTInput

from fusor._executable import check_options
from fusor.torch import _standalone  # noqa: F401
from fusor.torch._aliasing import Assumptions, traced_apart
from fusor.torch._corrections import corrected
from fusor.torch._decompositions import decompositions
from fusor.torch._events import FallbackWarning
from fusor.torch._explain import Explanation, explain_call
from fusor.torch._nodes import mutated_inputs
from fusor.torch._partition import partition
from fusor.torch._retraces import Retraces
from fusor.torch._rewrites import rewrite
from fusor.torch._specializer import Specializer
from fusor.torch._sync_batch_norm import convert_sync_batchnorm
from fusor.torch._whole_graph import refusal, run_in_pytorch

__all__ = ["Explanation", "FallbackWarning", "backend", "convert_sync_batchnorm", "explain"]


def backend(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
) -> Any:
    """`options` are those of `fusor.compile`. Every `mode` tunes and replays CUDA graphs."""
    check_options(options or {})
    if why := refusal(graph):
        return functools.partial(run_in_pytorch, graph, why)
    compiled, mutated = _trace(graph, example_inputs, options or {})
    assumptions = Assumptions(graph, example_inputs, mutated)

    def guarded(*arguments: Any) -> Any:
        if why := assumptions.violation(arguments):
            return run_in_pytorch(graph, why, *arguments)
        return compiled(*arguments)

    return guarded if assumptions else compiled


def explain(function: Callable[..., Any], **options: Any) -> Callable[..., Explanation]:
    """Calling the result compiles the function afresh, runs it once, and times its kernels."""
    check_options(options)

    def call(*args: Any, **kwargs: Any) -> Explanation:
        # Dynamo takes a new function for a new backend.
        compiled = torch.compile(
            function, backend=lambda *traced: backend(*traced, options=options)
        )
        return explain_call(lambda: compiled(*args, **kwargs))

    return call


def _trace(
    graph: torch.fx.GraphModule, example_inputs: Sequence[Any], options: dict[str, Any]
) -> tuple[Any, set[int]]:
    """The compiled function, and the positions of the arguments that it mutates."""
    mutated: set[int] = set()
    retraces = Retraces.of_current_frame()

    def compile_backward(aten_graph: torch.fx.GraphModule, _: Sequence[Any]) -> Specializer:
        return retraces.specializer(aten_graph, options, is_inference=False)

    def compile_forward(
        aten_graph: torch.fx.GraphModule, _: Sequence[Any], is_inference: bool = False
    ) -> Specializer:
        sources = (node.meta.get("desc") for node in mutated_inputs(aten_graph.graph))
        mutated.update(source.idx for source in sources if type(source) is PlainAOTInput)
        return retraces.specializer(aten_graph, options, is_inference)

    def compile_inference(aten_graph: torch.fx.GraphModule, inputs: Sequence[Any]) -> Specializer:
        rewrite(aten_graph, options)
        return compile_forward(aten_graph, inputs, is_inference=True)

    def split(joint: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
        rewrite(joint, options)
        return partition(joint, *args, **kwargs)

    tracer = aot_autograd(
        fw_compiler=compile_forward,
        bw_compiler=compile_backward,
        inference_compiler=compile_inference,
        partition_fn=split,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )
    with corrected(graph), traced_apart():
        return tracer(graph, example_inputs), mutated
