"""A stretch of a graph that is one executable."""

from collections.abc import Sequence
from typing import Any

import torch

import fusor
from fusor._arrays import ALIGNMENT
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
        self._device, self._index = device, device.index if device.type == "cuda" else -1
        name = "host" if self._index < 0 else f"cuda:{self._index}"
        self._executable = fusor.compile(module, name, **options)

    def __call__(self, *given: Any) -> list[Any]:
        inputs, addresses = list(given), []
        for i, layout in enumerate(self._inputs):
            tensor = inputs[i] = given[i].resolve_neg()
            if tensor.shape != layout.dims:
                raise RuntimeError(f"PyTorch traced a {layout.shape}, and gave a {tensor.shape}")
            if tensor.stride() != layout.strides or tensor.get_device() != self._index:
                tensor = inputs[i] = layout.holding(tensor)
            address = tensor.data_ptr()
            if address % ALIGNMENT:
                inputs[i] = layout.empty().copy_(tensor)
                address = inputs[i].data_ptr()
            addresses.append(address)
        outputs = [layout.empty() for layout in self._outputs]
        addresses += [tensor.data_ptr() for tensor in outputs]
        addresses += [addresses[i] for i in self._mutated]
        # From PyTorch's allocator, so that graphs share it and a CUDA graph can own it.
        scratch = torch.empty(
            self._executable._scratch_bytes, dtype=torch.uint8, device=self._device
        )
        stream = torch._C._cuda_getCurrentRawStream(self._index) if self._index >= 0 else 0
        self._executable._enqueue(addresses, stream, scratch.data_ptr())
        for i in self._mutated:
            if inputs[i] is not given[i]:
                given[i].copy_(inputs[i])
        return outputs
