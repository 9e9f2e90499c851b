"""Runs one function of a JAX program through Fusor."""

import ctypes
import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy
from jax.custom_derivatives import SymbolicZero

from fusor import _jax_lowerings
from fusor._executable import check_options
from fusor._jax_plugin import PATH, PLATFORM
from fusor._library import to_json

__all__ = ["jit"]

# A stored program names it, so its attributes must keep their meaning.
_TARGET = "fusor.run"
_LIBRARY = ctypes.CDLL(str(PATH))
_Flat = Callable[..., Sequence[Any]]


def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    static_argnums: int | Sequence[int] | None = None,
    static_argnames: str | Sequence[str] | None = None,
    **options: Any,
) -> Any:
    """Like `jax.jit`, but Fusor compiles the function. It works inside `jax.jit` and `jax.grad`.

    The options are those of `fusor.compile`.
    """
    check_options(options)
    statics: dict[str, Any] = {"static_argnums": static_argnums, "static_argnames": static_argnames}
    if function is None:
        return functools.partial(jit, **statics, **options)
    json = to_json(options)

    @functools.wraps(function)
    def through_fusor(*args: Any, **kwargs: Any) -> Any:
        # What is not static has become tracers, so the function can simply close over them.
        return _fuse(lambda: function(*args, **kwargs), json)

    return jax.jit(through_fusor, **statics)


def _fuse(function: Callable[[], Any], options: bytes) -> Any:
    """Everything that the function closes over becomes an argument of the custom call."""
    closed, shapes = jax.make_jaxpr(function, return_shape=True)()
    jaxpr, arguments = closed.jaxpr, closed.consts
    if closed.effects:
        raise NotImplementedError(
            "fusor.jax.jit takes only pure functions: no refs, printing, callbacks or named axes"
        )
    # A result that is an argument or a literal needs no work.
    known = dict(zip(map(id, jaxpr.constvars), arguments, strict=True))
    wanted = {id(result): i for i, result in enumerate(jaxpr.outvars) if id(result) not in known}

    def flat(*values: Any) -> list[Any]:
        results = jax.core.eval_jaxpr(jaxpr, values)
        return [results[i] for i in wanted.values()]

    if wanted:
        known |= zip(wanted, _differentiable(flat, options)(*arguments), strict=True)
    return jax.tree.structure(shapes).unflatten(known[id(result)] for result in jaxpr.outvars)


def _differentiable(flat: _Flat, options: bytes) -> _Flat:
    # Products are kept for the backward pass. The rest is cheaper to fuse into it than to store.
    policy = jax.checkpoint_policies.dots_saveable
    recomputed = jax.checkpoint(flat, policy=policy, prevent_cse=False)

    def forward(*primals: Any) -> Any:
        varying = {i: primal.value for i, primal in enumerate(primals) if primal.perturbed}

        def of_varying(values: dict[int, Any]) -> Any:
            return recomputed(*(values.get(i, each.value) for i, each in enumerate(primals)))

        results, pullback = _fuse(lambda: jax.vjp(of_varying, varying), options)
        return results, (pullback, (None,) * len(primals))

    def backward(saved: Any, cotangents: Sequence[Any]) -> tuple[Any, ...]:
        pullback, arguments = saved
        (gradients,) = _fuse(lambda: pullback([*map(_dense, cotangents)]), options)
        return tuple(gradients.get(i) for i in range(len(arguments)))

    call = jax.custom_vjp(lambda *arguments: _custom_call(flat, arguments, options))
    call.defvjp(forward, backward, symbolic_zeros=True)
    result: _Flat = call
    return result


def _dense(cotangent: Any) -> Any:
    if not isinstance(cotangent, SymbolicZero):
        return cotangent
    zeros = numpy.zeros if cotangent.dtype == jax.dtypes.float0 else jnp.zeros
    return zeros(cotangent.shape, cotangent.dtype)


def _in_whole_bytes(x: Any) -> Any:
    """XLA packs smaller elements closer together than Fusor does."""
    if jax.dtypes.issubdtype(x.dtype, jnp.number) and jax.dtypes.itemsize_bits(x.dtype) < 8:
        return x.astype(jnp.int8 if jnp.issubdtype(x.dtype, jnp.integer) else jnp.bfloat16)
    return x


def _as_types(values: Sequence[Any], types: Sequence[Any]) -> list[Any]:
    pairs = zip(values, types, strict=True)
    return [x if x.dtype == like.dtype else x.astype(like.dtype) for x, like in pairs]


def _custom_call(flat: _Flat, arguments: Sequence[Any], options: bytes) -> list[Any]:
    result_types: list[Any] = []

    def on_whole_bytes(*values: Any) -> list[Any]:
        results = [*map(jnp.asarray, flat(*_as_types(values, [*map(jax.typeof, arguments)])))]
        result_types[:] = map(jax.typeof, results)
        return [*map(_in_whole_bytes, results)]

    widened = [_in_whole_bytes(jnp.asarray(x)) for x in arguments]
    traced = jax.jit(on_whole_bytes, keep_unused=True).trace(*widened)
    # Our own platform gets JAX's general rules, where "cuda" would get calls into its libraries.
    lowered = traced.lower(lowering_platforms=(PLATFORM,))
    module = lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()
    if (device := jax.local_devices()[0]).platform == "gpu":
        _LIBRARY.FusorSetDefaultGpu(device.local_hardware_id)
    call = jax.ffi.ffi_call(_TARGET, traced.out_info, vmap_method="sequential")
    attributes = {
        "key": hashlib.sha256(options + module).hexdigest(),
        "module": numpy.frombuffer(module, numpy.uint8),
        "options": options.decode(),
    }
    # Inside another such call, or on the plugin, Fusor compiles the function as it is.
    results: list[Any] = jax.lax.platform_dependent(
        *widened, **{PLATFORM: on_whole_bytes}, default=lambda *x: list(call(*x, **attributes))
    )
    return _as_types(results, result_types)


def _register_target() -> None:
    for platform, suffix in {"cpu": "Host", "CUDA": "Cuda"}.items():
        stages = {
            stage.lower(): jax.ffi.pycapsule(_LIBRARY[f"Fusor{stage}{suffix}"])
            for stage in ("Instantiate", "Execute")
        }
        jax.ffi.register_ffi_target(_TARGET, stages, platform=platform)


_register_target()
_jax_lowerings.register()
