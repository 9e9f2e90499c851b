"""How a segment reports an index that is out of range."""

import functools
import textwrap
from collections.abc import Sequence
from typing import Any

import torch

from fusor import Value
from fusor.torch._layout import Layout
from fusor.torch._lowerings import HloGraph

_LONGEST_DEVICE_MESSAGE = 250


class Verdicts:
    """Some more results of a segment: whether all is well and perhaps what to blame."""

    def __init__(self, graph: HloGraph, device: torch.device) -> None:
        self._bounds = [bounds for _, bounds in graph.checks]
        self.values: list[Value] = []
        self.layouts: list[Layout] = []
        if not graph.checks:
            return
        passes = [_is_within(graph, index, bounds.valid) for index, bounds in graph.checks]
        self.values.append(functools.reduce(functools.partial(graph.apply, "and"), passes))
        self.layouts.append(Layout(torch.bool, (), (), device))
        if device.type == "cpu" or any(bounds.is_catchable for bounds in self._bounds):
            extremes = [
                graph.reshape(_fold(graph, opcode, index), [1])
                for index, _ in graph.checks
                for opcode in ("minimum", "maximum")
            ]
            self.values.append(graph.apply("concatenate", *extremes, dimensions=[0]))
            self.layouts.append(Layout(torch.int64, (len(extremes),), (1,), device))
        suspects = "; ".join(dict.fromkeys(map(str, self._bounds)))
        self._message = textwrap.shorten(f"index out of range: {suspects}", _LONGEST_DEVICE_MESSAGE)

    def enforce(self, results: Sequence[Any]) -> None:
        """Raises where it knows what to blame. Otherwise the GPU asserts, and nothing waits."""
        if len(results) == 1:
            torch._assert_async(results[0], self._message)
        elif not results[0]:
            for bounds, extremes in zip(self._bounds, results[1].view(-1, 2).tolist(), strict=True):
                bounds.check(extremes)


def _fold(graph: HloGraph, opcode: str, x: Value) -> Value:
    return graph.reduce(opcode, x, range(len(x.shape.dims)))


def _is_within(graph: HloGraph, index: Value, valid: range) -> Value:
    above, below = graph.compare("GE", index, valid.start), graph.compare("LT", index, valid.stop)
    return _fold(graph, "and", graph.apply("and", above, below))
