"""Times a product that normalizes its input and takes its output's moments, against cuBLASLt's
product alone. The shapes are those of ResNet-50's 1x1 convolutions at batch 128.

A figure is the mean GPU time of a call in microseconds, on inputs that are never in L2.
"""

from typing import Any

import torch
from measure import ROTATED_BYTES, gpu_time, relative_error

SHAPES = [
    (401408, 64, 256),
    (401408, 256, 64),
    (100352, 128, 512),
    (100352, 512, 128),
    (25088, 256, 1024),
    (25088, 1024, 256),
]


def fused(x: Any, w: Any, scale: Any, shift: Any) -> tuple[Any, ...]:
    y = (x.float() * scale + shift).relu().bfloat16() @ w.T
    return y, *torch.var_mean(y.float(), 0, correction=0)


def main() -> None:
    print("rows\tdepth\tcolumns\tfused_us\tlaunches\tproduct_alone_us\terror")
    compiled = torch.compile(fused, backend="fusor", dynamic=False)
    for rows, depth, columns in SHAPES:
        w = torch.randn(columns, depth, device="cuda", dtype=torch.bfloat16)
        scale, shift = torch.rand(2, depth, device="cuda").unbind()
        sets = [
            (torch.randn(rows, depth, device="cuda", dtype=w.dtype), w, scale, shift)
            for _ in range(2 + ROTATED_BYTES // (2 * rows * depth))
        ]
        error = max(map(relative_error, compiled(*sets[0]), fused(*sets[0])))
        ours, alone = gpu_time(compiled, sets), gpu_time(lambda x, w, *_: x @ w.T, sets)
        print(rows, depth, columns, *ours.values(), alone["us"], f"{error:.0e}", sep="\t")


if __name__ == "__main__":
    main()
