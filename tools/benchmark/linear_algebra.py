"""Times Fourier transforms and factorizations under Fusor's decorator and under XLA.

A figure is the least mean time of a call over several rounds by the wall clock, in microseconds.
The error is Fusor's, in the L2 norm and relative to XLA's first result.
"""

import os
import time
from collections.abc import Callable
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
import fusor.jax
import jax
import jax.numpy as jnp
import numpy

random = numpy.random.default_rng(0)


def real(*dims: int) -> Any:
    return random.standard_normal(dims, numpy.float32)


def definite(*dims: int) -> Any:
    x = real(*dims)
    return x @ x.mT / dims[-1] + numpy.eye(dims[-1], dtype=x.dtype)


WORKLOADS: list[tuple[str, Callable[[Any], Any], Any]] = [
    ("fft", jnp.fft.fft, real(4096, 4096).astype("complex64")),
    ("rfft2", jnp.fft.rfft2, real(64, 512, 512)),
    ("irfft", jnp.fft.irfft, real(8192, 1025).astype("complex64")),
    ("cholesky", jnp.linalg.cholesky, definite(2048, 2048)),
    ("cholesky", jnp.linalg.cholesky, definite(4096, 32, 32)),
    ("qr", jnp.linalg.qr, real(1024, 1024)),
    ("qr", jnp.linalg.qr, real(64, 48, 48)),
    ("eigh", jnp.linalg.eigh, definite(1024, 1024)),
    ("eigh", jnp.linalg.eigh, definite(256, 32, 32)),
    ("svd", lambda a: jnp.linalg.svd(a, full_matrices=False)[::-1][1:], real(512, 512)),
    ("svd", lambda a: jnp.linalg.svd(a, full_matrices=False)[::-1][1:], real(256, 32, 32)),
    ("inv", jnp.linalg.inv, definite(1024, 1024)),
]


def microseconds(function: Callable[[Any], Any], x: Any) -> float:
    def mean(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = function(x)
        jax.block_until_ready(result)
        return (time.perf_counter() - start) / calls

    mean(1)
    calls = max(1, int(0.03 / mean(1)))
    return 1e6 * min(mean(calls) for _ in range(4))


def main() -> None:
    print("workload\tshape\tfusor_us\txla_us\terror")
    for name, function, array in WORKLOADS:
        x, peers = jnp.asarray(array), (fusor.jax.jit(function), jax.jit(function))
        times = [f"{microseconds(peer, x):.0f}" for peer in peers]
        got, want = (jax.tree.leaves(peer(x))[0] for peer in peers)
        error = jnp.linalg.norm((got - want).ravel()) / jnp.linalg.norm(want.ravel())
        print(name, "x".join(map(str, x.shape)), *times, f"{error:.0e}", sep="\t", flush=True)


if __name__ == "__main__":
    main()
