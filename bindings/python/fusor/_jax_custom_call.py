"""Spells a function as one custom call, which carries its HLO."""

import ctypes
import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy

from fusor._executable import mention_emulation
from fusor._jax_plugin import PATH, PLATFORM

# A stored program names it, so its attributes must keep their meaning.
_TARGET = "fusor.run"
_LIBRARY = ctypes.CDLL(str(PATH))


def _in_whole_bytes(x: Any) -> Any:
    """XLA packs smaller elements closer together than Fusor does."""
    if jax.dtypes.issubdtype(x.dtype, jnp.number) and jax.dtypes.itemsize_bits(x.dtype) < 8:
        return x.astype(jnp.int8 if jnp.issubdtype(x.dtype, jnp.integer) else jnp.bfloat16)
    return x


def _as_types(values: Sequence[Any], types: Sequence[Any]) -> list[Any]:
    pairs = zip(values, types, strict=True)
    return [x if x.dtype == like.dtype else x.astype(like.dtype) for x, like in pairs]


def custom_call(flat: Callable[..., Sequence[Any]], options: bytes, *arguments: Any) -> list[Any]:
    result_types: list[Any] = []

    def fused(*values: Any) -> list[Any]:
        results = [*map(jnp.asarray, flat(*_as_types(values, [*map(jax.typeof, arguments)])))]
        result_types[:] = map(jax.typeof, results)
        return [*map(_in_whole_bytes, results)]

    widened = [*map(_in_whole_bytes, arguments)]
    traced = jax.jit(fused, keep_unused=True).trace(*widened)
    # Our own platform gets JAX's general rules, where "cuda" would get calls into its libraries.
    lowered = traced.lower(lowering_platforms=(PLATFORM,))
    module = lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()
    if (device := jax.local_devices()[0]).platform == "gpu":
        _LIBRARY.FusorSetDefaultGpu(device.local_hardware_id)
    elif device.platform == "cpu":
        mention_emulation()
    results = jax.ffi.ffi_call(_TARGET, traced.out_info)(
        *widened,
        key=hashlib.sha256(options + module).hexdigest(),
        module=numpy.frombuffer(module, numpy.uint8),
        options=options.decode(),
    )
    return _as_types(results, result_types)


for _platform, _suffix in {"cpu": "Host", "CUDA": "Cuda"}.items():
    _stages = {
        stage.lower(): jax.ffi.pycapsule(_LIBRARY[f"Fusor{stage}{_suffix}"])
        for stage in ("Instantiate", "Execute")
    }
    jax.ffi.register_ffi_target(_TARGET, _stages, platform=_platform)
