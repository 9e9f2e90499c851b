"""The driver's count of GPU memory, which includes what PyTorch's allocator does not know of."""

import os


def used_bytes() -> int:
    """All that this process holds on the first GPU, with its context and its code."""
    import pynvml

    pynvml.nvmlInit()
    processes = pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(0))
    return int(next(each.usedGpuMemory for each in processes if each.pid == os.getpid()))
