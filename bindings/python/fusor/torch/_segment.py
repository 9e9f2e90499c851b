"""A stretch of a graph that is one executable."""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import torch
from torch._C._profiler import _RecordFunctionFast

import fusor
from fusor._arrays import ALIGNMENT, TorchTensors
from fusor.torch._compile import as_pytorchs, compile_for
from fusor.torch._events import tell
from fusor.torch._homes import take_if_unshared
from fusor.torch._layout import Layout
from fusor.torch._scratch import Scratch
from fusor.torch._verdicts import Verdicts

_address = torch.Tensor.data_ptr
Picker = Callable[[Sequence[Any]], Sequence[Any]]


def _picker(positions: Sequence[int]) -> Picker:
    """A network has hundreds of tensors, so no loop over them runs in Python."""
    if len(positions) > 1:
        return operator.itemgetter(*positions)
    return operator.itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def _is_in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() >= 0)


class Place(NamedTuple):
    """Where one of a module's arguments or results lies."""

    tensor: int  # Among the inputs and then the outputs.
    offset: int  # In bytes.


def _locator(places: Sequence[Place]) -> Picker:
    """Gives their addresses from those of the tensors, which a training loop repeats."""
    pick, offsets = _picker([each.tensor for each in places]), [each.offset for each in places]
    return functools.lru_cache(4)(lambda tensors: tuple(map(operator.add, pick(tensors), offsets)))


class _Part(NamedTuple):
    pick_inputs: Picker  # Those that no later part reads.
    outputs: list[Any]  # Those that no earlier part writes.


class Segment:
    """It empties a list of inputs, returns new outputs, and overwrites the inputs at `mutated`.

    The module takes and gives each tensor in its layout's order. The verdicts follow the outputs.
    Inputs at `spent` only lend their memory, and are copied if that could show.
    """

    def __init__(
        self,
        module: bytes,
        arguments: Sequence[Place],
        results: Sequence[Place],
        inputs: Sequence[Layout],
        outputs: Sequence[Layout],
        verdicts: Verdicts,
        mutated: Sequence[int],
        spent: Sequence[int],
        device: torch.device,
        options: dict[str, Any],
    ) -> None:
        self.__name__ = "segment"  # For torch.fx.
        self._inputs, self._verdicts, self._pick_mutated = inputs, verdicts, _picker(mutated)
        self._spent, self._arguments, self._results = spent, arguments, results
        self._locate = _locator([*arguments, *results])
        self._outputs = [(each.dims, each.strides, each.dtype) for each in outputs]
        self._outputs += [(each.dims, each.strides, each.dtype) for each in verdicts.layouts]
        self._index = device.index if device.type == "cuda" else -1
        tensors = TorchTensors()
        self._allocate = tensors.allocate_on_host if self._index < 0 else tensors.allocate_on_gpu
        self._executable = compile_for(device, module, options)
        tell(self._executable)
        self._scratch = Scratch(self._executable._scratch_bytes, self._index)
        self._largest_output = max((each.shape.nbytes for each in outputs), default=0)
        # A network has hundreds of inputs, so one native call compares them with the last ones.
        self._last: tuple[Callable[..., bool], list[int]] = lambda *_: False, []

    def __call__(self, given: list[Any]) -> list[Any]:
        if self._index >= 0 and self._index != torch._C._cuda_getDevice():
            with torch.cuda.device(self._index):
                return self(given)
        for i in self._spent:
            if not take_if_unshared(given, i):
                given[i] = given[i].clone()
        inputs = self._conformed(given)
        addresses = list(map(_address, inputs))
        if math.gcd(ALIGNMENT, *addresses) != ALIGNMENT:
            inputs = [x.clone() if _address(x) % ALIGNMENT else x for x in inputs]
            addresses = list(map(_address, inputs))
        targets, written = self._pick_mutated(given), self._pick_mutated(inputs)
        given.clear()
        try:
            with _RecordFunctionFast("fusor::executable"):
                # Only in a backward pass does nobody else hold the inputs.
                if self._executable._part_count > 1 and _is_in_backward():
                    outputs = self._run_in_parts(inputs, addresses)
                else:
                    outputs, scratch = self._with_scratch(self._outputs)
                    self._enqueue(addresses, map(_address, outputs), scratch)
        except fusor.Error as error:
            raise as_pytorchs(error) from None
        if count := len(self._verdicts.layouts):
            self._verdicts.enforce(outputs[-count:])
        if any(map(operator.is_not, targets, written)):
            for target, tensor in zip(targets, written, strict=True):
                if target is not tensor:
                    target.copy_(tensor)
        return outputs

    def _with_scratch(self, outputs: list[Any]) -> tuple[list[Any], Any]:
        """The largest comes first, before something smaller splits the block that fits it."""
        size = self._scratch.next_bytes(_is_in_backward())
        if size > self._largest_output:
            scratch = self._allocate((size,), (1,), torch.uint8)
            return list(starmap(self._allocate, outputs)), scratch
        return list(starmap(self._allocate, outputs)), self._allocate((size,), (1,), torch.uint8)

    def _enqueue(
        self, inputs: list[int], outputs: Iterable[int], scratch: Any, part: int | None = None
    ) -> None:
        stream = torch._C._cuda_getCurrentRawStream(self._index) if self._index >= 0 else 0
        addresses = self._locate((*inputs, *outputs))
        self._executable._enqueue(addresses, stream, scratch.data_ptr(), part)

    def _run_in_parts(self, inputs: list[Any], addresses: list[int]) -> list[Any]:
        """Lets go of each input after its last part, so that later outputs can have its memory."""
        parts, in_order = self._parts
        held = [part.pick_inputs(inputs) for part in parts]
        inputs.clear()
        outputs, scratch = self._with_scratch(parts[0].outputs)
        for number, part in enumerate(parts):
            outputs += starmap(self._allocate, part.outputs if number else ())
            so_far = [*map(_address, outputs), *[0] * (len(self._outputs) - len(outputs))]
            self._enqueue(addresses, in_order(so_far), scratch, number)
            held[number] = ()
        return list(in_order(outputs))

    @functools.cached_property
    def _parts(self) -> tuple[list[_Part], Picker]:
        """With what puts all their outputs back in the module's order."""
        count = len(self._inputs)
        lasts, firsts = [0] * count, [self._executable._part_count - 1] * len(self._outputs)
        for (i, _), last in zip(self._arguments, self._executable._last_parts, strict=True):
            lasts[i] = max(lasts[i], last)
        for (i, _), first in zip(self._results, self._executable._first_parts, strict=True):
            if i >= count:
                firsts[i - count] = min(firsts[i - count], first)
        parts = [
            _Part(
                _picker([i for i, last in enumerate(lasts) if last == number]),
                [each for each, at in zip(self._outputs, firsts, strict=True) if at == number],
            )
            for number in range(self._executable._part_count)
        ]
        made = sorted(range(len(self._outputs)), key=firsts.__getitem__)
        return parts, _picker(sorted(range(len(made)), key=made.__getitem__))

    def _conformed(self, given: Sequence[Any]) -> list[Any]:
        """The inputs, with a copy for each that the executable cannot read where it is."""
        are_as_before, misfits = self._last
        if not are_as_before(*given):
            pairs = zip(given, self._inputs, strict=True)
            misfits = [i for i, (tensor, layout) in enumerate(pairs) if not _fits(tensor, layout)]
            self._last = _comparison_with(given), misfits
        inputs = list(given)
        for i in misfits:
            inputs[i] = self._inputs[i].copy_of(given[i])
        return inputs


def _fits(tensor: Any, layout: Layout) -> bool:
    if tensor.shape != layout.dims or tensor.dtype != layout.dtype:
        raise RuntimeError(
            f"PyTorch traced a {layout.dtype} tensor of size {list(layout.dims)}, "
            f"and gave a {tensor.dtype} one of size {list(tensor.shape)}"
        )
    return (
        tensor.device == layout.device
        and layout.agrees_with(tensor.stride())
        and not (tensor.is_neg() or tensor.is_conj() or tensor._is_zerotensor())
    )


def _comparison_with(tensors: Sequence[Any]) -> Callable[..., bool]:
    """Tells whether others have the same classes, types, sizes, strides, devices and flags."""
    guards = torch._C._dynamo.guards.TensorGuards(
        *tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None
    )
    check: Callable[..., bool] = guards.check
    return check
