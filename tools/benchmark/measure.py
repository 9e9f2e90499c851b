"""Times Fusor, XLA, Inductor and eager PyTorch on one GPU, in one process and by one method.

A figure is the mean GPU time of a call (its kernels and copies, summed from CUPTI), over input
sets rotated so that they never sit in L2. The floor is one read of each input and one write of
each output at the bandwidth of a large copy. Errors are relative L2 norms against JAX run op by
op. Prints one JSON object a workload, for report.py.
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
import jax
import jax.numpy as jnp
import suites
import torch
from compiled import Compiled
from workloads import Workload

ROTATED_BYTES = 400 << 20
CALLS = 40
REPEATABILITY_RUNS = 100
# Twice the rounding error of each type; f32 leaves room for the order of long sums.
TOLERANCES = {torch.bfloat16: 8e-3, torch.float16: 1e-3, torch.float32: 1e-5, torch.float64: 1e-13}

Function = Callable[..., Any]
Sets = Sequence[Sequence[Any]]


def gpu_time(fn: Function, sets: Sets) -> dict[str, float]:
    for args in sets:
        fn(*args)
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for call in range(CALLS):
            result = fn(*sets[call % len(sets)])
        jax.block_until_ready(result)
        torch.cuda.synchronize()
    events = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    microseconds = sum(e.device_time for e in events) / CALLS
    return {"us": round(microseconds, 2), "launches": round(len(events) / CALLS)}


def draw(workload: Workload) -> list[torch.Tensor]:
    def one(shape: tuple[int, ...], dtype: str) -> torch.Tensor:
        values = torch.rand(shape, device="cuda") + 0.5
        return (values if len(shape) == 1 else values.normal_()).to(getattr(torch, dtype))

    return [one(*spec) for spec in workload.inputs]


def relative_error(got: torch.Tensor, want: torch.Tensor) -> float:
    return float((got.double() - want.double()).norm() / want.double().norm())


def measure(fn: Function, sets: Sets, want: Sequence[torch.Tensor]) -> dict[str, Any]:
    got = [torch.from_dlpack(g) for g in jax.block_until_ready(fn(*sets[0]))]
    errors = [relative_error(g, w) for g, w in zip(got, want, strict=True)]
    right = all(error <= TOLERANCES[w.dtype] for error, w in zip(errors, want, strict=True))
    return gpu_time(fn, sets) | {"error": float(f"{max(errors):.1e}"), "right": right}


def is_repeatable(fn: Function, args: Sequence[torch.Tensor]) -> bool:
    def bits() -> list[torch.Tensor]:
        return [t.view(torch.uint8) for t in fn(*args)]

    first = bits()
    return all(all(map(torch.equal, first, bits())) for _ in range(REPEATABILITY_RUNS - 1))


def export(fn: Function, args: Sequence[Any]) -> bytes:
    computation = jax.jit(fn, keep_unused=True).lower(*args).compiler_ir("hlo")
    return bytes(computation.as_serialized_hlo_module_proto())


def time_workload(workload: Workload, options: argparse.Namespace) -> dict[str, Any]:
    jax.config.update("jax_enable_x64", any(t == "float64" for _, t in workload.inputs))
    torch.compiler.reset()
    sets = [draw(workload)]
    read = sum(t.nbytes for t in sets[0])
    sets += [draw(workload) for _ in range(ROTATED_BYTES // read)]
    torch.cuda.synchronize()
    jax_sets = [[jnp.from_dlpack(t) for t in args] for args in sets]
    want = [torch.from_dlpack(y) for y in jax.block_until_ready(workload.jax_fn(*jax_sets[0]))]
    row: dict[str, Any] = {"workload": workload.name, "bytes": read + sum(t.nbytes for t in want)}

    def compiled(module: bytes, plans: int = options.plans, dnn: str = "auto") -> Compiled:
        return Compiled(module, autotune=plans, dnn=dnn)

    module = export(workload.jax_fn, jax_sets[0])
    start = time.perf_counter()
    untuned = compiled(module, plans=0)
    row["compile_s"] = round(time.perf_counter() - start, 2)
    row["untuned"] = measure(untuned, sets, want)
    tuned = compiled(module)
    row["fusor"] = measure(tuned, sets, want) | {"repeatable": is_repeatable(tuned, sets[0])}

    if options.spellings and workload.two_pass_fn:
        row["two_pass"] = measure(compiled(export(workload.two_pass_fn, jax_sets[0])), sets, want)
    if options.spellings and workload.opcode_hlo:
        row["opcode"] = measure(compiled(workload.opcode_hlo.encode()), sets, want)
        row["cudnn"] = measure(compiled(workload.opcode_hlo.encode(), dnn="cudnn"), sets, want)
    if options.peers:
        row["xla"] = measure(jax.jit(workload.jax_fn), jax_sets, want)
        mode = "max-autotune-no-cudagraphs"
        inductor = torch.compile(workload.torch_fn, mode=mode, dynamic=False)
        row["inductor"] = measure(inductor, sets, want)
        row["eager"] = measure(workload.torch_fn, sets, want)
    return row


def describe_machine() -> dict[str, Any]:
    source = torch.randn(1 << 28, device="cuda")
    copy = gpu_time(torch.empty_like(source).copy_, [[source]])
    return {
        "gpu": torch.cuda.get_device_name(),
        "bytes_per_us": round(2 * source.nbytes / copy["us"]),
        "jax": jax.__version__,
        "torch": torch.__version__,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["ops", "held-out"])
    parser.add_argument("names", nargs="*", help="only these workloads")
    parser.add_argument("--plans", type=int, default=12, help="as for fusor's --autotune")
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--spellings", action="store_true", help="time batch norm's other forms")
    options = parser.parse_args()
    print(json.dumps(describe_machine()), flush=True)
    for workload in suites.OPS if options.suite == "ops" else suites.HELD_OUT:
        if not options.names or workload.name in options.names:
            print(json.dumps(time_workload(workload, options)), flush=True)


if __name__ == "__main__":
    main()
