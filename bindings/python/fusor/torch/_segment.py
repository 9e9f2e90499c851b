"""A stretch of a graph that is one executable."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C._profiler import _RecordFunctionFast

import fusor
from fusor._arrays import ALIGNMENT, TorchTensors
from fusor.torch._compile import as_pytorchs, compile_for
from fusor.torch._events import tell
from fusor.torch._layout import Layout
from fusor.torch._verdicts import Verdicts

_address = torch.Tensor.data_ptr


class Segment:
    """Called with its inputs, it returns new outputs and overwrites the inputs at `mutated`.

    The module takes and gives each tensor in its layout's order: outputs first, then verdicts,
    then mutations.
    """

    def __init__(
        self,
        module: bytes,
        inputs: Sequence[Layout],
        outputs: Sequence[Layout],
        verdicts: Verdicts,
        mutated: Sequence[int],
        device: torch.device,
        options: dict[str, Any],
    ) -> None:
        self.__name__ = "segment"  # For torch.fx.
        self._inputs, self._verdicts, self._mutated = inputs, verdicts, mutated
        self._outputs = [(each.dims, each.strides, each.dtype) for each in outputs]
        self._outputs += [(each.dims, each.strides, each.dtype) for each in verdicts.layouts]
        self._index = device.index if device.type == "cuda" else -1
        tensors = TorchTensors()
        self._allocate = tensors.allocate_on_host if self._index < 0 else tensors.allocate_on_gpu
        self._executable = compile_for(device, module, options)
        tell(self._executable)
        # A network has hundreds of inputs, so one native call compares them with the last ones.
        self._last: tuple[Callable[..., bool], list[int]] = lambda *_: False, []

    def __call__(self, *given: Any) -> list[Any]:
        if self._index >= 0 and self._index != torch._C._cuda_getDevice():
            with torch.cuda.device(self._index):
                return self(*given)
        inputs = self._conformed(given)
        addresses = list(map(_address, inputs))
        if math.gcd(ALIGNMENT, *addresses) != ALIGNMENT:
            inputs = [x.clone() if _address(x) % ALIGNMENT else x for x in inputs]
            addresses = list(map(_address, inputs))
        outputs = [self._allocate(*each) for each in self._outputs]
        addresses += map(_address, outputs)
        addresses += [addresses[i] for i in self._mutated]
        # From PyTorch's allocator, so that graphs share it and a CUDA graph can own it.
        scratch = self._allocate((self._executable._scratch_bytes,), (1,), torch.uint8)
        stream = torch._C._cuda_getCurrentRawStream(self._index) if self._index >= 0 else 0
        try:
            with _RecordFunctionFast("fusor::executable"):
                self._executable._enqueue(addresses, stream, scratch.data_ptr())
        except fusor.Error as error:
            raise as_pytorchs(error) from None
        if count := len(self._verdicts.layouts):
            self._verdicts.enforce(outputs[-count:])
        for i in self._mutated:
            if inputs[i] is not given[i]:
                given[i].copy_(inputs[i])
        return outputs

    def _conformed(self, given: Sequence[Any]) -> Sequence[Any]:
        """The inputs, with a copy for each that the executable cannot read where it is."""
        are_as_before, misfits = self._last
        if not are_as_before(*given):
            pairs = zip(given, self._inputs, strict=True)
            misfits = [i for i, (tensor, layout) in enumerate(pairs) if not _fits(tensor, layout)]
            self._last = _comparison_with(given), misfits
        if not misfits:
            return given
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
