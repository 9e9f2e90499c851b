"""Times whole models in Fusor and XLA on one GPU. Prints one JSON object a model.

step_ms   wall-clock time of a step, over steps that run back to back
first_s   XLA's first call; Fusor's compile, tuning, load and first call, with an empty cache
warm_s    the same for Fusor in a new process, with the cache that the first left
bytes     arguments, results and all temporary device memory
errors    relative L2 distance from an f32 run, over several inputs: of the first result (the loss
          or the logits), and of all the others (the gradients) as one vector
f32       the same for Fusor's own f32 run, on one input
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
import jax
import jax.numpy as jnp
import torch
from compiled import Compiled
from general import wall_time
from measure import Function, export
from networks import CLASSES, NETWORKS, Network

INPUTS = 8


def tensors(arrays: Any) -> list[torch.Tensor]:
    return [torch.from_dlpack(leaf) for leaf in jax.tree.leaves(jax.block_until_ready(arrays))]


def draw(network: Network, seed: int) -> tuple[Any, Any]:
    first, second = jax.random.split(jax.random.key(seed))
    labels = jax.random.randint(second, network.label_shape, 0, CLASSES)
    return jax.random.normal(first, network.input_shape).astype(jnp.bfloat16), labels


def errors(runs: Sequence[Any], references: Sequence[Any]) -> list[float]:
    def distance(part: slice) -> float:
        got, want = (
            torch.cat([t.flatten() for run in side for t in run[part]]).double()
            for side in (runs, references)
        )
        return float(f"{(got - want).norm() / want.norm():.2e}")

    return [distance(part) for part in (slice(1), slice(1, None)) if runs[0][part]]


def start_up(cache: str, module: bytes, arrays: Sequence[Any]) -> float:
    """Runs in a process of its own, where no library is loaded yet."""
    zeros = [torch.zeros(shape, dtype=dtype, device="cuda") for shape, dtype in arrays]
    torch.cuda.synchronize()
    start = time.perf_counter()
    compiled = Compiled(module, cache)
    compiled(*zeros)
    torch.cuda.synchronize()
    return round(time.perf_counter() - start, 2)


def time_network(network: Network, cache: str) -> dict[str, Any]:
    with jax.default_device(jax.devices("cpu")[0]):  # Where each small op compiles sooner.
        params = network.init(iter(jax.random.split(jax.random.key(0), network.keys)))
    params = jax.device_put(params, jax.devices()[0])
    inputs = jax.block_until_ready([(params, *draw(network, seed)) for seed in range(INPUTS)])
    start = time.perf_counter()
    xla = jax.jit(network.step, keep_unused=True).lower(*inputs[0]).compile()
    jax.block_until_ready(xla(*inputs[0]))
    xla_row = {"first_s": round(time.perf_counter() - start, 2)}
    memory = xla.memory_analysis()
    array_bytes = memory.argument_size_in_bytes + memory.output_size_in_bytes

    module, arguments = export(network.step, inputs[0]), tensors(inputs[0])
    arrays = [(t.shape, t.dtype) for t in arguments]
    fusor_row: dict[str, Any] = {}
    for figure in ("first_s", "warm_s"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            job = process.submit(start_up, cache, module, arrays)
            fusor_row[figure] = job.result()
    fusor = Compiled(module, cache)

    with jax.default_matmul_precision("highest"):
        exact = [(p, x.astype(jnp.float32), labels) for p, x, labels in inputs]
        reference = jax.jit(network.step).lower(*exact[0]).compile({"xla_gpu_autotune_level": 0})
        exact_module = export(network.step, exact[0])
    references = [tensors(reference(*args)) for args in exact]
    fusor_row["f32"] = errors(
        [Compiled(exact_module, autotune=0)(*tensors(exact[0]))], references[:1]
    )

    def measure(fn: Function, sets: Sequence[Any], own_bytes: int) -> dict[str, Any]:
        runs = [fn(*args) for args in sets]
        torch.cuda.synchronize()
        return {
            "errors": errors([tensors(run) for run in runs], references),
            "step_ms": round(wall_time(fn, sets[0])[0] / 1e3, 3),
            "bytes": array_bytes + own_bytes,
        }

    return {
        "model": network.name,
        "fusor": fusor_row | measure(fusor, [tensors(args) for args in inputs], fusor.own_bytes),
        "xla": xla_row | measure(xla, inputs, memory.temp_size_in_bytes),
    }


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("names", nargs="*", help="only these models")
    options = parser.parse_args()
    for network in NETWORKS:
        if not options.names or network.name in options.names:
            with tempfile.TemporaryDirectory() as cache:
                row = time_network(network, cache)
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
