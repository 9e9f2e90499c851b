"""Calls an executable on PyTorch tensors as the PyTorch backend does, without checking each."""

from typing import Any

import fusor
import torch
from fusor._shape import DTYPES


class Compiled:
    """A function of tensors that returns new ones, as the peers do."""

    def __init__(self, module: bytes, cache_dir: str = "", **options: Any) -> None:
        self.executable = fusor.compile(module, "cuda", cache_dir=cache_dir, **options)
        self.own_bytes = self.executable._own_bytes + self.executable._scratch_bytes
        self.results = [
            (dims, getattr(torch, DTYPES[type].name)) for type, dims in self.executable.results
        ]

    def __call__(self, *arguments: torch.Tensor) -> list[torch.Tensor]:
        results = [torch.empty(dims, dtype=dtype, device="cuda") for dims, dtype in self.results]
        addresses = [t.data_ptr() for t in (*arguments, *results)]
        self.executable._enqueue(addresses, torch.cuda.current_stream().cuda_stream)
        return results
