"""Times Fusor from Python and JAX by the wall clock, and prints a table for each."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import fusor
import fusor.jax
import jax
import jax.numpy as jnp
import measure
import numpy
import suites
import torch
from general import wall_time
from report import table

ROUNDS = 15


def host_microseconds(call: Callable[[], Any]) -> float:
    """In short bursts, so that the GPU's queue never fills."""

    def burst() -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(200):
            call()
        return 1e6 * (time.perf_counter() - start) / 200

    return statistics.median(burst() for _ in range(50))


def calls() -> str:
    b = fusor.Builder()
    module = b.build(b.parameter("f32", [16]) + b.parameter("f32", [16]))
    on_gpu, on_host = fusor.compile(module, "cuda"), fusor.compile(module, "host")
    tensor, array = torch.ones(16, device="cuda"), numpy.ones(16, "float32")
    cases = {
        "PyTorch tensors on the GPU": lambda: on_gpu(tensor, tensor),
        "NumPy arrays on the host device": lambda: on_host(array, array),
        "For scale, `torch.add` on the GPU": lambda: torch.add(tensor, tensor),
    }
    rows = [[name, f"{host_microseconds(call):.1f}"] for name, call in cases.items()]
    return table(["call", "host time"], rows)


def decorator() -> str:
    rows = []
    for workload in suites.OPS:
        if workload.name in ("bn_relu_medium", "maxpool_grad"):
            args = [jnp.from_dlpack(t) for t in measure.draw(workload)]
            functions = jax.jit(fusor.jax.jit(workload.jax_fn)), jax.jit(workload.jax_fn)
            # The host's speed drifts, so the two take turns.
            rounds = [[wall_time(function, args) for function in functions] for _ in range(ROUNDS)]
            for got, want in zip(rounds[0][0][1], rounds[0][1][1], strict=True):
                got, want = torch.from_dlpack(got), torch.from_dlpack(want)
                assert measure.relative_error(got, want) <= measure.TOLERANCES[want.dtype]
            ours, theirs = (statistics.median(each[i][0] for each in rounds) for i in (0, 1))
            won = sum(each[0][0] < each[1][0] for each in rounds)
            figures = f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}", f"{won} of {ROUNDS}"
            rows.append([workload.name, *figures])
    return table(["workload", "`fusor.jax.jit`", "`jax.jit`", "speedup", "rounds won"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (calls, decorator)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"only these, of {', '.join(parts)}")
    for name in parser.parse_args().parts or parts:
        print(parts[name](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
