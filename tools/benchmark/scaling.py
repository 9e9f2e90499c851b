"""Shows how compile time and memory grow with the size of a module. Needs JAX, and no GPU.

The module is the loss and gradients of a residual network, with more and more layers. In one
series they repeat, as in real models. In the other every layer has a shape of its own, so that no
plan or kernel is shared.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

SIZES = (5_000, 10_000, 20_000, 50_000)


def loss(layers: list[tuple[Any, Any, Any]], x: Any) -> Any:
    for weights, scale, offset in layers:
        y = (x @ weights.astype(x.dtype)).astype(jnp.float32)
        y = (y - y.mean(0)) * jax.lax.rsqrt((y * y).mean(0) - y.mean(0) ** 2 + 1e-5)
        y = jnp.maximum(y * scale + offset, 0).astype(x.dtype)
        x = x + y @ weights.astype(x.dtype).T
    return jnp.square(x).mean()


def export(depth: int, distinct: bool) -> tuple[bytes, int]:
    """Returns the module and its number of instructions."""

    def layer(width: int) -> tuple[Any, ...]:
        return tuple(jax.ShapeDtypeStruct(s, "float32") for s in ((256, width), (width,), (width,)))

    layers = [layer(256 + 8 * (index if distinct else index % 4)) for index in range(depth)]
    x = jax.ShapeDtypeStruct((4096, 256), "bfloat16")
    module = jax.jit(jax.value_and_grad(loss)).lower(layers, x).compiler_ir("hlo")
    return module.as_serialized_hlo_module_proto(), module.as_hlo_text().count(" = ")


def compile_cost(fusor: Path, module: bytes) -> tuple[float, float]:
    """Returns seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        path, peak = Path(folder, "module.pb"), 0
        path.write_bytes(module)
        start = time.perf_counter()
        process = subprocess.Popen([fusor, "compile", path, "--arch=sm_90", "-o", os.devnull])
        # The child's rusage would start from this process's own peak.
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak = int(status.split()[0]) if status else peak
            time.sleep(0.02)
        if process.returncode:
            raise RuntimeError("Fusor could not compile the module")
        return time.perf_counter() - start, peak / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fusor", type=Path, default="bazel-bin/tools/fusor")
    options = parser.parse_args()
    per_layer = export(10, distinct=False)[1] / 10
    print("| layers | instructions | seconds | peak MB |\n|---|--:|--:|--:|")
    for distinct in (False, True):
        for size in SIZES:
            module, instructions = export(round(size / per_layer), distinct)
            seconds, megabytes = compile_cost(options.fusor, module)
            kind = "all different" if distinct else "repeated"
            print(f"| {kind} | {instructions:,} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
