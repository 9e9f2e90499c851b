"""Splits a graph into segments that Fusor runs and single ops that PyTorch runs.

A view belongs to neither. Each segment that reads one lowers it, and PyTorch makes a real one where
a tensor is needed, so a result that should share memory does. Small constants are treated alike.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg

from fusor import Value
from fusor.torch._collectives import is_collective
from fusor.torch._events import warn_of_fallback
from fusor.torch._homes import find_homes
from fusor.torch._images import images_in, saved_layout
from fusor.torch._layout import Layout
from fusor.torch._lowerings import HloGraph
from fusor.torch._nodes import aten, base_of, has_effects, is_view
from fusor.torch._numbers import Number
from fusor.torch._packs import pack, unpack
from fusor.torch._saved import SAVED
from fusor.torch._seeds import SEEDS
from fusor.torch._segment import Place, Segment
from fusor.torch._sources import line_of
from fusor.torch._traced import Traced
from fusor.torch._verdicts import Verdicts


@dataclass
class _OpenSegment:
    graph: HloGraph = field(default_factory=HloGraph)
    values: dict[Node, Value] = field(default_factory=dict)
    parameters: dict[Node, Value] = field(default_factory=dict)
    members: dict[Node, None] = field(default_factory=dict)
    mutations: dict[Node, Value] = field(default_factory=dict)
    packed: dict[Node, list[Value]] = field(default_factory=dict)

    def arrays_of(self, output: Node, layout: Layout) -> list[tuple[Value, int]]:
        """The module's results that fill an output, each with its offset in bytes."""
        if output not in self.packed:
            return [(self.graph.transpose(self.values[output], layout.order), 0)]
        return [
            (self.graph.transpose(value, piece.layout(layout.device).order), piece.offset)
            for value, piece in zip(self.packed[output], output.args[1], strict=True)
        ]


def _place_of(parameter: Node) -> tuple[Node, int]:
    """The tensor that holds it, and its offset there in bytes."""
    if parameter.target is unpack:
        return parameter.args[0], parameter.args[1].offset
    return parameter, 0


class Planner:
    def __init__(
        self, module: GraphModule, symbols: dict[Any, Any], options: dict[str, Any]
    ) -> None:
        self._module, self._options = module, options
        self._traced = Traced(module, symbols)
        self._plan, self._open = Graph(), _OpenSegment()
        # The plan's node for each of the graph's that exists as a tensor, and how that lies.
        self._made: dict[Node, Any] = {}
        self._layouts: dict[Node, Layout] = {}
        self._images = images_in(module.graph)
        self._left = set(module.graph.nodes)
        self._homes: dict[Node, Node | None] = {}

    def plan(self, arguments: list[Any]) -> Callable[[list[Any]], Any]:
        """A function that takes such a list of arguments, and empties it."""
        self._homes = find_homes(self._module.graph, self._traced, arguments)
        boxed = self._plan.placeholder("arguments")
        for i, node in enumerate(self._module.graph.find_nodes(op="placeholder")):
            self._made[node] = self._plan.call_function(operator.getitem, (boxed, i))
            if type(traced := self._traced.known(node)) is Layout:
                self._layouts[node] = replace(traced, strides=arguments[i].stride())
        self._plan.call_method("clear", (boxed,))
        for node in self._module.graph.nodes:
            self._visit(node)
            self._left.remove(node)
        forward: Callable[[list[Any]], Any] = GraphModule(self._module, self._plan).forward
        return forward

    def _visit(self, node: Node) -> None:
        if node in self._made or node in self._open.members or self._is_lazy(node):
            return
        if node.op == "output":
            self._close()
            self._plan.output(map_arg(node.args[0], self._result))
        elif isinstance(number := self._traced.known(node), int | float):
            self._made[node] = number
        elif node.target is pack:
            self._open.packed[node] = list(map(self._value, node.args[0]))
            self._open.members[node] = None
        elif node.target is unpack:
            self._layouts[node] = node.args[1].layout(self._traced.device)
        elif node.target is aten._assert_tensor_metadata.default:
            pass  # Tracing has checked it.
        elif node.target is aten.copy_.default and self._can_mutate(node):
            self._value(node.args[0])
            self._open.mutations[node.args[0]] = self._lower(node)
            self._made[node] = self._made[node.args[0]]
        elif node.target is not aten.copy_.default and self._traced.can_lower(node):
            self._join(node)
        else:
            self._fall_back(node)

    def _is_lazy(self, node: Node) -> bool:
        return node in self._traced.constants or (is_view(node) and self._traced.can_lower(node))

    def _can_mutate(self, node: Node) -> bool:
        target = node.args[0]
        return (
            self._traced.can_lower(node)
            and target.op == "placeholder"
            and target not in self._open.mutations
            and all(user.op == "output" for user in node.users)
        )

    def _lower(self, node: Node) -> Any:
        return self._traced.lower(node, self._open.graph, self._value)

    def _join(self, node: Node) -> None:
        lowered = self._lower(node)
        results = {node: lowered}
        if isinstance(lowered, dict):
            results = {
                user: lowered[user.args[1]] for user in node.users if user.args[1] in lowered
            }
            self._made |= {user: None for user in node.users if user not in results}
        self._open.values |= results
        self._open.members |= dict.fromkeys(results)

    def _value(self, node: Node) -> Value:
        """The node inside the open segment."""
        segment = self._open
        if node not in segment.values:
            if node in self._traced.constants:
                segment.values[node] = segment.graph.literal(self._traced.constants[node])
            elif self._is_lazy(node):
                segment.values[node] = self._lower(node)
            else:
                layout = self._input_layout(node)
                stored = segment.graph.parameter(
                    layout.shape.type, [layout.dims[d] for d in layout.order]
                )
                segment.parameters[node] = stored
                segment.values[node] = segment.graph.untranspose(stored, layout.order)
        return segment.values[node]

    def _input_layout(self, node: Node) -> Layout:
        layout: Layout = self._layouts.get(node) or self._traced.meta(node)
        return replace(layout.dense(), device=self._traced.device)

    def _output_layout(self, node: Node) -> Layout:
        layout: Layout = self._traced.meta(node)
        return saved_layout(layout, SAVED in node.meta and node in self._images)

    def _is_needed_later(self, node: Node) -> bool:
        return any(
            self._is_needed_later(user) if self._is_lazy(user) else user in self._left
            for user in node.users
        )

    def _close(self) -> None:
        segment, self._open = self._open, _OpenSegment()
        outputs = {
            node: self._output_layout(node)
            for node in segment.members
            if self._is_needed_later(node)
        }
        if not outputs and not segment.mutations:
            return
        spent = self._house_gradients(segment, outputs)
        sources = list(map(_place_of, segment.parameters))
        inputs = {node: self._input_layout(node) for node, _ in sources}
        positions = {node: i for i, node in enumerate(inputs)}
        verdicts = Verdicts(segment.graph, self._traced.device)
        arrays = [segment.arrays_of(node, layout) for node, layout in outputs.items()]
        arrays += [[(value, 0)] for value in verdicts.values]
        results = [
            (value, Place(tensor, offset))
            for tensor, each in enumerate(arrays, len(inputs))
            for value, offset in each
        ]
        donors = {}
        for node, value in segment.mutations.items():
            donors[len(results)] = segment.parameters[node]
            stored = segment.graph.transpose(value, inputs[node].order)
            results.append((stored, Place(positions[node], 0)))
        run = Segment(
            segment.graph.build(*(value for value, _ in results), donors=donors),
            [Place(positions[node], offset) for node, offset in sources],
            [place for _, place in results],
            list(inputs.values()),
            list(outputs.values()),
            verdicts,
            [positions[node] for node in segment.mutations],
            [positions[node] for node in spent],
            self._traced.device,
            self._options,
        )
        arguments = tuple(self._argument(node, segment) for node in inputs)
        call = self._plan.call_function(run, (self._plan.call_function(list, (arguments,)),))
        for i, node in enumerate(outputs):
            self._made[node] = self._plan.call_function(operator.getitem, (call, i))
        self._layouts |= outputs

    def _house_gradients(self, segment: _OpenSegment, outputs: dict[Node, Layout]) -> list[Node]:
        """Adds to the mutations or the outputs, and returns the inputs that are overwritten."""
        spent = []
        for node, home in self._homes.items():
            if node not in segment.members or node in outputs:
                continue
            if home is None:
                outputs[node] = self._output_layout(node)
            elif home in segment.parameters:
                dims = self._input_layout(home).dims
                segment.mutations[home] = segment.graph.reshape(segment.values[node], dims)
                spent.append(home)
        return spent

    def _argument(self, node: Node, segment: _OpenSegment) -> Any:
        """A view that PyTorch made is copied if the segment overwrites its base."""
        if isinstance(number := self._traced.meta(node), Number):
            place = {"dtype": number.dtype, "device": number.device}
            return self._plan.call_function(torch.full, ((), self._made[node]), place)
        if node not in segment.mutations and base_of(node) in segment.mutations:
            return self._plan.call_method("clone", (self._made[node],))
        return self._made[node]

    def _result(self, node: Node) -> Any:
        return self._made[node] if SAVED in node.meta and node in self._made else self._tensor(node)

    def _tensor(self, node: Node) -> Any:
        """The node for PyTorch, with the strides that it was traced with."""
        if node in self._open.members:
            self._close()
        if node not in self._made:
            self._made[node] = self._plan.node_copy(node, self._tensor)
        traced = self._traced.known(node)
        if node not in self._layouts or traced.agrees_with(self._layouts[node].strides):
            return self._made[node]
        return self._plan.call_function(_restrider(traced), (self._made[node],))

    def _fall_back(self, node: Node) -> None:
        is_op = isinstance(node.target, torch._ops.OperatorBase) and not is_view(node)
        is_expected = SEEDS in node.meta or is_collective(node)
        if is_op and not is_expected and self._traced.is_on_device(node):
            why = self._traced.refusal(node) or "it writes to a tensor that is read again"
            warn_of_fallback(f"{node.target} runs in PyTorch: {why}", line_of(node))
        if has_effects(node):
            self._close()
        self._made[node] = self._plan.node_copy(node, self._tensor)


def _restrider(layout: Layout) -> Callable[[Any], Any]:
    def restride(tensor: Any) -> Any:
        return layout.holding(tensor)

    return restride
