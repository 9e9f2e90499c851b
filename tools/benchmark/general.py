"""Times Fusor beside XLA on sorts, scans, gathers, scatters and loops, and prints a table.

A figure is the wall-clock time of a call, over calls that run back to back. That counts the gaps
between kernels, which are most of a loop's time. Results are checked against XLA's.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import torch
from compiled import Compiled
from measure import Function, export, is_repeatable, relative_error
from report import table

ROWS, TABLE, WIDTH = 1 << 20, 100_000, 128
SECONDS = 0.3


@dataclass
class Case:
    name: str
    fn: Function
    # Normal f32 arrays of these shapes. None stands for ROWS indices into the table.
    inputs: Sequence[tuple[int, ...] | None]
    tolerance: float = 0
    xla_options: dict[str, Any] = field(default_factory=dict)


def decay(state: Any, steps: Any) -> Any:
    return jax.lax.scan(lambda h, x: (jnp.tanh(0.9 * h + x),) * 2, state, steps)


def recur(state: Any, steps: Any, weights: Any) -> Any:
    return jax.lax.scan(lambda h, x: (jnp.tanh(h @ weights / 32 + x),) * 2, state, steps)


def add_rows(target: Any, rows: Any, updates: Any) -> Any:
    return [target.at[rows].add(updates)]


SCATTERED = [(TABLE, WIDTH), None, (ROWS, WIDTH)]
CASES = [
    Case("sort f32[64,65536] rows", lambda x: [jnp.sort(x)], [(64, 65536)]),
    Case("cumsum of 16M", lambda x: [jnp.cumsum(x)], [(1 << 24,)], 1e-5),
    Case("gather 1M rows of 128 from 100,000", lambda x, i: [x[i]], [(TABLE, WIDTH), None]),
    Case("1,000-step scan, elementwise", decay, [(64, 256), (1000, 64, 256)], 1e-5),
    # XLA multiplies in TF32 here.
    Case("1,000-step scan with a dot", recur, [(64, 256), (1000, 64, 256), (256, 256)], 1e-3),
    Case("scatter-add, XLA with atomics", add_rows, SCATTERED, 1e-5),
    Case(
        "scatter-add, XLA deterministic",
        add_rows,
        SCATTERED,
        1e-5,
        {"xla_gpu_deterministic_ops": True},
    ),
]


def wall_time(fn: Function, args: Sequence[Any]) -> tuple[float, Any]:
    def run(calls: int) -> tuple[float, Any]:
        start = time.perf_counter()
        for _ in range(calls):
            result = fn(*args)
        jax.block_until_ready(result)
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls, result

    seconds, result = run(1)
    if seconds < 10 * SECONDS:
        run(2)  # Fusor records its launches when addresses repeat.
        seconds, result = run(max(int(SECONDS / run(1)[0]), 1))
    return 1e6 * seconds, result


def time_case(case: Case) -> list[str]:
    args = [
        torch.randn(shape, device="cuda")
        if shape
        else torch.randint(TABLE, (ROWS,), device="cuda", dtype=torch.int32)
        for shape in case.inputs
    ]
    torch.cuda.synchronize()
    jax_args = [jnp.from_dlpack(t) for t in args]
    xla = jax.jit(case.fn).lower(*jax_args).compile(case.xla_options)
    xla_us, results = wall_time(xla, jax_args)
    want = [torch.from_dlpack(y) for y in results]
    compiled = Compiled(export(case.fn, jax_args))
    fusor_us, got = wall_time(compiled, args)
    right = max(map(relative_error, got, want)) <= case.tolerance and is_repeatable(compiled, args)
    mark = "" if right else " †"
    return [case.name, f"{fusor_us:,.0f}{mark}", f"{xla_us:,.0f}", f"{fusor_us / xla_us:.2g}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the cases whose names have one of these")
    options = parser.parse_args()
    chosen = [c for c in CASES if not options.words or any(w in c.name for w in options.words)]
    rows = [time_case(case) for case in chosen]
    print(table(["workload", "Fusor", "XLA", "Fusor / XLA"], rows))


if __name__ == "__main__":
    main()
