"""What tracing assumes about the arguments' memory, and Dynamo does not guard."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy
import torch
from torch._functorch._aot_autograd import runtime_wrappers
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import has_free_symbols

from fusor.torch._calls import is_plain, name_of, nodes_in, storage_of
from fusor.torch._eager import example
from fusor.torch._layout import extent

# The bytes of an element, the sizes and the strides.
Geometry = tuple[int, tuple[int, ...], tuple[int, ...]]
_OFFSET_POSITIONS = {
    "as_strided": 3,
    "as_strided_": 3,
    "as_strided_copy": 3,
    "as_strided_scatter": 4,
}
_MOST_OVERLAP_WORK = 100_000
_address = torch.Tensor.data_ptr


@contextlib.contextmanager
def traced_apart() -> Iterator[None]:
    """PyTorch would merge arguments that might overlap, and reuse their offsets in every call."""
    with mock.patch.object(runtime_wrappers, "compute_overlapping_inputs", lambda *_: set()):
        yield


def _geometry(x: Any) -> Geometry:
    return x.element_size(), tuple(map(example, x.shape)), tuple(map(example, x.stride()))


def _span(geometry: Geometry) -> int:
    width, dims, strides = geometry
    return width * extent(dims, strides)


def _as_array(address: int, geometry: Geometry) -> Any:
    """Only for NumPy to reason about."""
    width, dims, strides = geometry
    interface = {
        "version": 3,
        "data": (address, True),
        "typestr": f"V{width}",
        "shape": dims,
        "strides": tuple(stride * width for stride in strides),
    }
    return numpy.asarray(SimpleNamespace(__array_interface__=interface))


def _overlap(*places: tuple[int, Geometry]) -> bool:
    first, second = (_as_array(*place) for place in places)
    try:
        return bool(numpy.shares_memory(first, second, max_work=_MOST_OVERLAP_WORK))
    except RuntimeError:
        return True  # It is too hard to tell.


class Assumptions:
    """No mutated argument overlaps another, and `as_strided` finds the storage that it did."""

    def __init__(self, module: GraphModule, examples: Sequence[Any], mutated: set[int]) -> None:
        inputs = [node for node in module.graph.nodes if node.op == "placeholder"]
        tensors = [i for i, x in enumerate(examples) if is_plain(x)]
        self._mutated = mutated.intersection(tensors)
        self._watched = tensors if self._mutated and len(tensors) > 1 else []
        self._geometries = [_geometry(examples[i]) for i in self._watched]
        self._varying = [  # By their places among the watched.
            k
            for k, i in enumerate(self._watched)
            if has_free_symbols(inputs[i].meta["example_value"])
        ]
        self._spans = numpy.array(
            [0 if k in self._varying else _span(each) for k, each in enumerate(self._geometries)],
            numpy.int64,
        )
        self._any_overlap = functools.lru_cache(32)(self._find_overlap)

        self._offsets: dict[int, int] = {}
        self._strided: set[int] = set()
        for node in nodes_in(module):
            if (name := name_of(node)) in _OFFSET_POSITIONS:
                storage = storage_of(node.all_input_nodes[0])
                shared = [i for i in tensors if storage_of(inputs[i]) == storage]
                self._strided.update(shared if self._mutated else ())
                offsets = (*node.args[_OFFSET_POSITIONS[name] :], node.kwargs.get("storage_offset"))
                if offsets[0] is not None:
                    self._offsets |= {i: example(examples[i].storage_offset()) for i in shared}

    def __bool__(self) -> bool:
        return bool(self._watched or self._offsets or self._strided)

    def violation(self, arguments: Sequence[Any]) -> str:
        """Which one does not hold, or nothing."""
        if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE):
            return ""  # DistributedDataParallel tries each part of a graph on fake tensors.
        if any(arguments[i].storage_offset() != offset for i, offset in self._offsets.items()):
            return "as_strided reads an argument whose storage offset has changed"
        if any(self._reaches_a_mutation(arguments, i) for i in self._strided):
            return "as_strided sees a storage of which a part is mutated"
        watched = list(map(arguments.__getitem__, self._watched))
        varying = (_geometry(watched[k]) for k in self._varying)
        if self._any_overlap(tuple(map(_address, watched)), *varying):
            return "an argument that it mutates overlaps another"
        return ""

    def _reaches_a_mutation(self, arguments: Sequence[Any], strided: int) -> bool:
        storage = arguments[strided].untyped_storage()
        is_whole = arguments[strided].nbytes == storage.nbytes()
        return not is_whole and any(
            arguments[i].untyped_storage() is storage for i in self._mutated
        )

    def _find_overlap(self, addresses: tuple[int, ...], *varying: Geometry) -> bool:
        """A decoder's addresses change with each token, so NumPy rules out the tensors apart."""
        changed = dict(zip(self._varying, varying, strict=True))
        starts, spans = numpy.array(addresses, numpy.int64), self._spans.copy()
        spans[self._varying] = list(map(_span, varying))
        order = numpy.flatnonzero((starts != 0) & (spans != 0))
        order = order[starts[order].argsort()]
        starts, ends = starts[order], (starts + spans)[order]
        for later in numpy.flatnonzero(starts[1:] < numpy.maximum.accumulate(ends)[:-1]) + 1:
            for earlier in numpy.flatnonzero(ends[:later] > starts[later]):
                pair = order[earlier], order[later]
                places = ((addresses[k], changed.get(k, self._geometries[k])) for k in pair)
                if any(self._watched[k] in self._mutated for k in pair) and _overlap(*places):
                    return True
        return False
