"""The primitive that stands for one executable. Each transformation of it is another."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy
from jax._src import core, sharding_impls
from jax._src.interpreters import ad, batching, mlir

from fusor import _jax_lowerings
from fusor._jax_custom_call import custom_call

_call = core.Primitive("fusor")
_call.multiple_results = True


def fuse(function: Callable[[], Any], options: bytes) -> Any:
    """Everything that the function closes over becomes an argument of the executable."""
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
        types = tuple(jaxpr.outvars[i].aval for i in wanted.values())
        results = _call.bind(*arguments, flat=flat, types=types, options=options)
        known |= zip(wanted, results, strict=True)
    return jax.tree.structure(shapes).unflatten(known[id(result)] for result in jaxpr.outvars)


def varying_alike(tree: Any) -> Any:
    """In a `shard_map`, the gradient of this is the sum across devices, which XLA must do."""

    def axes_of(x: Any) -> frozenset[Any]:
        return jax.typeof(x).mat.varying if isinstance(x, core.Tracer) else frozenset()

    axes = frozenset().union(*map(axes_of, jax.tree.leaves(tree)))

    def vary(x: Any) -> Any:
        missing = axes - axes_of(x) if isinstance(x, core.Tracer) else ()
        return jax.lax.pcast(x, tuple(missing), to="varying") if missing else x

    return jax.tree.map(vary, tree) if axes else tree


def _of_some(flat: Callable[..., Any], values: Sequence[Any]) -> Callable[..., Any]:
    """It takes a dictionary of the arguments that are not as in `values`."""
    return lambda some: flat(*(some.get(i, x) for i, x in enumerate(values)))


def _dense(x: Any) -> Any:
    if type(x) is not ad.Zero:
        return x
    is_void = x.aval.dtype == jax.dtypes.float0
    return numpy.zeros(x.aval.shape, x.aval.dtype) if is_void else ad.instantiate_zeros(x)


def _differentiate(primals: Any, tangents: Any, *, flat: Any, types: Any, options: bytes) -> Any:
    """One executable for the values, and one that is linear, for reverse mode to transpose."""
    # Products are kept for the second. The rest is cheaper to fuse into it than to store.
    policy = jax.checkpoint_policies.dots_saveable
    of_moving = _of_some(jax.checkpoint(flat, policy=policy, prevent_cse=False), primals)
    moves = {i: x for i, x in enumerate(tangents) if type(x) is not ad.Zero}
    results, linear = fuse(
        lambda: jax.linearize(of_moving, {i: primals[i] for i in moves}), options
    )
    inexact = [i for i, each in enumerate(types) if jnp.issubdtype(each.dtype, jnp.inexact)]
    moved = fuse(lambda: {i: x for i, x in enumerate(linear(moves)) if i in inexact}, options)
    return results, [moved.get(i, ad.Zero(each.to_tangent_aval())) for i, each in enumerate(types)]


def _transpose(cotangents: Any, *arguments: Any, flat: Any, options: bytes, **_: Any) -> list[Any]:
    linear = {i: x.aval for i, x in enumerate(arguments) if ad.is_undefined_primal(x)}

    def pull_back() -> Any:
        return jax.linear_transpose(_of_some(flat, arguments), linear)([*map(_dense, cotangents)])

    (gradients,) = fuse(pull_back, options)
    return [gradients.get(i) for i in range(len(arguments))]


def _batch(arguments: Any, axes: Any, *, flat: Any, types: Any, options: bytes) -> Any:
    return fuse(lambda: jax.vmap(flat, tuple(axes))(*arguments), options), [0] * len(types)


def _inline(*arguments: Any, flat: Any, **_: Any) -> Any:
    return flat(*arguments)


def _is_left_to_partition(context: Any) -> bool:
    if isinstance(context, sharding_impls.SPMDAxisContext):
        sizes = context.mesh.shape
        return any(size > 1 for axis, size in sizes.items() if axis not in context.manual_axes)
    return bool(getattr(context, "num_devices", 1) > 1)


def _lower(ctx: Any, *arguments: Any, flat: Any, options: bytes, **_: Any) -> Any:
    if _is_left_to_partition(ctx.module_context.axis_context):
        # XLA cannot split a custom call, and would gather every array onto every device.
        warnings.warn(
            "XLA compiles a function of fusor.jax.jit, because its program spans several devices. "
            "Put the call inside jax.shard_map to have Fusor compile each device's part.",
            stacklevel=1,
        )
        return mlir.lower_fun(flat)(ctx, *arguments)
    return mlir.lower_fun(functools.partial(custom_call, flat, options))(ctx, *arguments)


_call.def_impl(_inline)
_call.def_abstract_eval(lambda *_, types, **__: types)
ad.primitive_jvps[_call] = _differentiate
ad.primitive_transposes[_call] = _transpose
batching.primitive_batchers[_call] = _batch
mlir.register_lowering(_call, _lower)
# Inside another such call, or on the plugin, Fusor compiles the function as it is.
_jax_lowerings.set_rule(_call, mlir.lower_fun(_inline))
_jax_lowerings.register()
