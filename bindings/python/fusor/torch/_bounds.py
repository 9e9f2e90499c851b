"""The range that an index must lie in."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch


class OutOfRangeError(IndexError, RuntimeError):
    """Eager PyTorch raises either, depending on the op and even on the dimension."""


@dataclass(frozen=True)
class Bounds:
    op: str
    size: int
    wraps: bool = False  # Whether a negative index counts from the end.
    is_catchable: bool = False  # Whether eager waits for the GPU, in order to raise an exception.

    @property
    def valid(self) -> range:
        return range(-self.size if self.wraps else 0, self.size)

    def check(self, indices: Iterable[int]) -> None:
        for index in indices:
            if index not in self.valid:
                raise OutOfRangeError(
                    f"{self.op}: index {index} is out of bounds for a dimension of size {self.size}"
                )

    def __str__(self) -> str:
        return f"{self.op} with size {self.size}"


@dataclass(frozen=True)
class Requirement(Bounds):
    """The "index" is 1 where it is not met."""

    size: int = 1
    complaint: str = ""
    error: type[Exception] = RuntimeError

    def check(self, indices: Iterable[int]) -> None:
        if any(indices):
            raise self.error(str(self))

    def __str__(self) -> str:
        return f"{self.op}: {self.complaint}"


@torch.library.custom_op("fusor::checked_index", mutates_args=())
def checked_index(index: torch.Tensor, op: str, size: int, wraps: bool) -> torch.Tensor:
    """The index, for a decomposition that would accept more than its op does."""
    Bounds(op, size, wraps).check(map(int, index.aminmax()) if index.numel() else ())
    return index.clone()


checked_index.register_fake(lambda index, *_: torch.empty_like(index))
