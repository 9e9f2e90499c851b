"""A stretch of a graph that is one executable."""

from collections.abc import Sequence
from typing import Any

import torch

import fusor
from fusor._arrays import ALIGNMENT, TorchTensors
from fusor.torch._layout import Layout


class Segment:
    """Called with its inputs, it returns new outputs and overwrites the inputs at `mutated`.

    The module takes and gives each tensor in its layout's order: outputs first, then mutations.
    """

    def __init__(
        self,
        module: bytes,
        inputs: Sequence[Layout],
        outputs: Sequence[Layout],
        mutated: Sequence[int],
        device: torch.device,
        options: dict[str, Any],
    ) -> None:
        self.__name__ = "segment"  # For torch.fx.
        self._inputs, self._outputs, self._mutated = inputs, outputs, mutated
        self._index = device.index if device.type == "cuda" else -1
        tensors = TorchTensors()
        self._allocate = tensors.allocate_on_host if self._index < 0 else tensors.allocate_on_gpu
        name = "host" if self._index < 0 else f"cuda:{self._index}"
        self._executable = fusor.compile(module, name, **options)

    def __call__(self, *given: Any) -> list[Any]:
        if self._index >= 0 and self._index != torch._C._cuda_getDevice():
            with torch.cuda.device(self._index):
                return self(*given)
        # A network has hundreds of inputs and outputs, so each microsecond here shows in its step.
        inputs = [
            tensor
            if tensor.stride() == layout.strides
            and tensor.shape == layout.dims
            and tensor.get_device() == self._index
            and not (tensor.is_neg() or tensor.data_ptr() % ALIGNMENT)
            else _conform(tensor, layout)
            for tensor, layout in zip(given, self._inputs, strict=True)
        ]
        outputs = [self._allocate(each.dims, each.strides, each.dtype) for each in self._outputs]
        addresses = [tensor.data_ptr() for tensor in inputs + outputs]
        addresses += [addresses[i] for i in self._mutated]
        # From PyTorch's allocator, so that graphs share it and a CUDA graph can own it.
        scratch = self._allocate((self._executable._scratch_bytes,), (1,), torch.uint8)
        stream = torch._C._cuda_getCurrentRawStream(self._index) if self._index >= 0 else 0
        self._executable._enqueue(addresses, stream, scratch.data_ptr())
        for i in self._mutated:
            if inputs[i] is not given[i]:
                given[i].copy_(inputs[i])
        return outputs


def _conform(tensor: Any, layout: Layout) -> Any:
    if tensor.shape != layout.dims:
        raise RuntimeError(f"PyTorch traced a {layout.shape}, and gave a {tensor.shape}")
    tensor = layout.holding(tensor.resolve_neg())
    return layout.empty().copy_(tensor) if tensor.data_ptr() % ALIGNMENT else tensor
