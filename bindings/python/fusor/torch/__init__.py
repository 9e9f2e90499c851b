"""`torch.compile(model, backend="fusor")`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd

from fusor._executable import check_options
from fusor.torch._autograd import decompositions, partition
from fusor.torch._planner import FallbackWarning
from fusor.torch._specializer import Specializer

__all__ = ["FallbackWarning", "backend"]


def backend(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
) -> Any:
    """`options` are those of `fusor.compile`. Every `mode` tunes and replays CUDA graphs."""
    check_options(options or {})

    def compiler(aten_graph: torch.fx.GraphModule, _: Sequence[Any]) -> Specializer:
        return Specializer(aten_graph, options or {})

    return aot_autograd(
        fw_compiler=compiler,
        partition_fn=partition,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )(graph, example_inputs)
