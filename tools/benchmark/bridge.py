"""Calls Fusor on PyTorch tensors, through bridge.cc."""

import ctypes
from collections.abc import Sequence
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import torch


class Fusor:
    def __init__(self, library: Path, verbose: bool, cache: str = "") -> None:
        self.library, self.verbose, self.cache = ctypes.CDLL(str(library)), verbose, cache
        self.library.FusorBenchCompile.argtypes = [
            c_char_p,
            c_size_t,
            c_bool,
            c_int,
            c_char_p,
            c_bool,
        ]
        self.library.FusorBenchCompile.restype = c_void_p
        self.library.FusorBenchEnqueue.argtypes = [c_void_p, c_void_p, c_void_p]
        self.library.FusorBenchEnqueue.restype = c_bool
        self.library.FusorBenchOwnBytes.argtypes = [c_void_p]
        self.library.FusorBenchOwnBytes.restype = c_int64
        self.library.FusorBenchFree.argtypes = [c_void_p]


class Compiled:
    """A function of tensors that returns new ones shaped like `like`, as the peers do."""

    def __init__(
        self, fusor: Fusor, module: bytes, like: Sequence[torch.Tensor], plans: int, cudnn: bool
    ) -> None:
        self.library, self.like = fusor.library, like
        self.handle = self.library.FusorBenchCompile(
            module, len(module), cudnn, plans, fusor.cache.encode(), fusor.verbose
        )
        if not self.handle:
            raise RuntimeError("Fusor could not compile the module")
        self.own_bytes: int = self.library.FusorBenchOwnBytes(self.handle)

    def __call__(self, *arguments: torch.Tensor) -> list[torch.Tensor]:
        results = [torch.empty(t.shape, dtype=t.dtype, device=t.device) for t in self.like]
        pointers = [t.data_ptr() for t in (*arguments, *results)]
        arrays = (c_void_p * len(pointers))(*pointers)
        stream = torch.cuda.current_stream().cuda_stream
        if not self.library.FusorBenchEnqueue(self.handle, arrays, stream):
            raise RuntimeError("Fusor could not run the module")
        return results

    def __del__(self) -> None:
        torch.cuda.synchronize()
        self.library.FusorBenchFree(self.handle)
