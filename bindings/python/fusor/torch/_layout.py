"""How a tensor lies in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from fusor._shape import DTYPES, Shape

TYPES = {getattr(torch, dtype.name): name for name, dtype in DTYPES.items()}


def dense_strides(dims: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    strides, step = [0] * len(dims), 1
    for d in reversed(order):
        strides[d] = step
        step *= max(dims[d], 1)
    return tuple(strides)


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

    def dense(self) -> "Layout":
        """Itself, or else the layout of a copy."""
        if self.is_dense:
            return self
        return self.in_order(range(len(self.dims)) if 0 in self.strides else self.order)

    def empty(self) -> Any:
        return torch.empty_strided(self.dims, self.strides, dtype=self.dtype, device=self.device)

    def holding(self, tensor: Any) -> Any:
        """The tensor, or a copy that has this layout."""
        if tensor.device == self.device and self.agrees_with(tensor.stride()):
            return tensor
        result = self.empty()
        once = tuple(slice(1 if stride == 0 else None) for stride in self.strides)
        result[once].copy_(tensor[once])
        return result
