"""How a tensor lies in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from fusor._shape import DTYPES, Shape

# PyTorch computes nothing with elements of under a byte.
TYPES = {
    getattr(torch, dtype.name): name
    for name, dtype in DTYPES.items()
    if name[1:2] not in "24" and hasattr(torch, dtype.name)
}


def dense_strides(dims: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    strides, step = [0] * len(dims), 1
    for d in reversed(order):
        strides[d] = step
        step *= max(dims[d], 1)
    return tuple(strides)


def extent(dims: Sequence[int], strides: Sequence[int]) -> int:
    """How many elements of memory lie from the first element to the last."""
    steps = ((size - 1) * stride for size, stride in zip(dims, strides, strict=True))
    return 0 if 0 in dims else 1 + sum(steps)


def reinterpreted(tensor: Any, dims: Sequence[int], strides: Sequence[int]) -> Any:
    """A tensor on the same memory. Unlike a view, it does not keep the other one alive."""
    return torch._C._dynamo.guards._reinterpret_tensor(tensor, dims, strides, 0)


def _is_one_number(tensor: Any) -> bool:
    return extent(tensor.shape, tensor.stride()) == 1


@dataclass(frozen=True)
class Layout:
    dtype: torch.dtype
    dims: tuple[int, ...]
    strides: tuple[int, ...]
    device: torch.device
    offset: int = 0

    @property
    def shape(self) -> Shape:
        return Shape(TYPES[self.dtype], self.dims)

    @property
    def order(self) -> list[int]:
        """The dimensions from the outermost in. Those of size 1 stay where the strides put them."""
        return sorted(range(len(self.dims)), key=lambda d: (-self.strides[d], self.dims[d] == 1))

    def in_order(self, order: Sequence[int]) -> "Layout":
        return replace(self, strides=dense_strides(self.dims, order))

    def agrees_with(self, strides: Sequence[int]) -> bool:
        triples = zip(self.dims, self.strides, strides, strict=True)
        return 0 in self.dims or all(size == 1 or a == b for size, a, b in triples)

    @property
    def is_dense(self) -> bool:
        return self.agrees_with(dense_strides(self.dims, self.order))

    @property
    def is_row_major(self) -> bool:
        return self.strides == dense_strides(self.dims, range(len(self.dims)))

    @property
    def is_channels_last(self) -> bool:
        return len(self.dims) in (4, 5) and self.order == [0, *range(2, len(self.dims)), 1]

    def dense(self) -> "Layout":
        """Itself, or else the layout of a copy."""
        if self.is_dense:
            return self
        return self.in_order(range(len(self.dims)) if 0 in self.strides else self.order)

    def empty(self) -> Any:
        return torch.empty_strided(self.dims, self.strides, dtype=self.dtype, device=self.device)

    def zeros(self) -> Any:
        memory = torch.zeros(extent(self.dims, self.strides), dtype=self.dtype, device=self.device)
        return memory.as_strided(self.dims, self.strides)

    def holding(self, tensor: Any) -> Any:
        """The tensor, or a copy that has this layout."""
        fits = tensor.device == self.device and self.agrees_with(tensor.stride())
        return tensor if fits else self.copy_of(tensor)

    def copy_of(self, tensor: Any) -> Any:
        result = self.empty()
        if tensor.device != self.device and tensor.is_cpu and _is_one_number(tensor):
            # By value, as eager passes it: a copy would wait, and cannot be captured.
            return result.fill_(tensor[(0,) * tensor.dim()].item())
        if 0 not in self.strides:
            return result.copy_(tensor)
        once = tuple(slice(1 if stride == 0 else None) for stride in self.strides)
        result[once].copy_(tensor[once])
        return result
