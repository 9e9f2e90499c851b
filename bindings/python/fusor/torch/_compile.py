"""Compiles a module under PyTorch's settings, and beside its allocator."""

from typing import Any, NamedTuple

import torch

import fusor
from fusor._executable import mention_emulation


class Settings(NamedTuple):
    """The flags of PyTorch's that change what is compiled."""

    is_deterministic: bool
    matmul_tf32: bool
    convolution_tf32: bool


def current_flags() -> tuple[bool, bool, bool]:
    """The fields of `Settings`. Each call reads them, and `torch.backends` is ten times slower."""
    precision = torch._C._get_fp32_precision_getter
    return (
        torch._C._get_deterministic_algorithms() or torch._C._get_cudnn_deterministic(),
        precision("cuda", "matmul") == "tf32",
        precision("cuda", "conv") == "tf32",
    )


def settings() -> Settings:
    return Settings(*current_flags())


def compile_for(device: torch.device, module: bytes, options: dict[str, Any]) -> fusor.Executable:
    if settings().is_deterministic:
        options = options | {"autotune": 0}  # Timings vary, and plans sum in different orders.
    try:
        if device.type != "cuda":
            mention_emulation()
            return fusor.compile(module, "host", **options)
        with torch.cuda.device(device):
            return _compile_beside_cache(module, str(device), options)
    except fusor.Error as error:
        raise as_pytorchs(error) from None


def _compile_beside_cache(module: bytes, gpu: str, options: dict[str, Any]) -> fusor.Executable:
    """Tuning and the libraries need memory that PyTorch's cache may be sitting on."""
    if not torch.cuda.is_current_stream_capturing():
        if torch.cuda.mem_get_info()[0] >= 2 * _idle_bytes():
            try:
                return fusor.compile(module, gpu, **options)
            except fusor.Error as error:
                if error.code != "out_of_memory":
                    raise
        torch.cuda.empty_cache()
    return fusor.compile(module, gpu, **options)


def _idle_bytes() -> int:
    return int(torch.cuda.memory_reserved() - torch.cuda.memory_allocated())


def as_pytorchs(error: fusor.Error) -> Exception:
    """Programs catch PyTorch's error to try a smaller batch."""
    return torch.OutOfMemoryError(str(error)) if error.code == "out_of_memory" else error
