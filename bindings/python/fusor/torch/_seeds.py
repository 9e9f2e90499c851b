"""Draws a graph's seeds from PyTorch's generator, outside the executable.

So `torch.manual_seed`, checkpoints and CUDA graphs govern them as they do any random op.
"""

from typing import Any

import torch
import torch._inductor.config
from torch.fx import Graph, Node

from fusor.torch._nodes import aten, device_of, has_effects, is_forward
from fusor.torch._splice import call_before

# In the meta of the node that draws.
SEEDS = "fusor_seeds"


class Seeds:
    """One draw serves a pass until an op with effects, which may set the generator."""

    def __init__(self, graph: Graph) -> None:
        self.device = device_of(graph)
        # PyTorch's switch for getting the very numbers that eager would.
        self.are_wanted = not torch._inductor.config.fallback_random
        self._stretch_of: dict[Node, Any] = {}
        self._draws: dict[Any, Node] = {}
        effects = 0
        for node in graph.nodes:
            effects += has_effects(node)
            self._stretch_of[node] = is_forward(node), effects

    def take(self, node: Node) -> tuple[Node, int]:
        """The seeds, and the position of a new one. Nodes must come in the graph's order."""
        stretch = self._stretch_of[node]
        if stretch not in self._draws:
            limits = torch.iinfo(torch.int64)
            draw = call_before(
                node, aten.randint.low, limits.min, limits.max, [0], device=self.device
            )
            side = {"partitioner_tag": node.meta.get("partitioner_tag", "")}
            draw.meta = side | {"val": draw.meta["val"], SEEDS: True}
            self._draws[stretch] = draw
        draw = self._draws[stretch]
        [index] = draw.args[2]
        draw.update_arg(2, [index + 1])
        with draw.meta["val"].fake_mode:
            draw.meta["val"] = draw.meta["val"].new_empty(index + 1)
        return draw, index
