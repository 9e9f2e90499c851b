"""What JAX lowers only for the platforms that it knows."""

import functools
import json
from collections.abc import Sequence
from typing import Any

import numpy
from jax._src import callback, checkify, debugging, dtypes
from jax._src.interpreters import mlir
from jax._src.lax import linalg
from jax._src.lib.mlir.dialects import hlo

from fusor._callbacks import Callback
from fusor._jax_plugin import PLATFORM


def _named_op(ctx: Any, op: str, operands: Any, results: Sequence[Any], **options: Any) -> Any:
    return mlir.custom_call(
        f"fusor.{op}",
        result_types=[mlir.aval_to_ir_type(ctx.module_context, aval) for aval in results],
        operands=operands,
        backend_config=json.dumps(options),
        has_side_effect=options.get("pure") is False,
    ).results


def _keep(x: Any, axis: int, subset: tuple[int, int] | None) -> Any:
    if subset is None:
        return x
    starts, limits = [0] * x.type.rank, list(x.type.shape)
    starts[axis], limits[axis] = subset
    return hlo.slice(x, *map(mlir.dense_int_array, (starts, limits, [1] * x.type.rank)))


def _eigh(ctx: Any, a: Any, *, lower: bool, subset_by_index: Any, **_: Any) -> list[Any]:
    (matrices,), (_, some_values) = ctx.avals_in, ctx.avals_out
    results = [some_values.update(shape=matrices.shape[:-1]), matrices]
    values, vectors = _named_op(ctx, "eigh", [a], results, upper=not lower)
    return [_keep(x, -1, subset_by_index) for x in (vectors, values)]


def _lu(ctx: Any, a: Any) -> Any:
    return _named_op(ctx, "lu", [a], ctx.avals_out)


def _svd(
    ctx: Any, a: Any, *, full_matrices: bool, compute_uv: bool, subset_by_index: Any, **_: Any
) -> list[Any]:
    (matrices,) = ctx.avals_in
    *batch, rows, columns = matrices.shape
    count = min(rows, columns)
    results = [ctx.avals_out[0].update(shape=(*batch, count))]
    if compute_uv:
        sides = (rows, columns) if full_matrices else (count, count)
        results += [matrices.update(shape=(*batch, rows, sides[0]))]
        results += [matrices.update(shape=(*batch, sides[1], columns))]
    vectors = "none" if not compute_uv else "full" if full_matrices else "reduced"
    subset = None if subset_by_index == (0, count) else subset_by_index
    whole = _named_op(ctx, "svd", [a], results, vectors=vectors)
    return [_keep(x, axis, subset) for x, axis in zip(whole, (-1, -1, -2), strict=False)]


def _emit_callback(
    usual: Any,
    ctx: Any,
    callback: Any,
    token: Any,
    operands: Any,
    operand_avals: Any,
    result_avals: Any,
    **options: Any,
) -> Any:
    if tuple(ctx.module_context.platforms) != (PLATFORM,):
        return usual(ctx, callback, token, operands, operand_avals, result_avals, **options)

    def call(*arguments: Any) -> list[Any]:
        values = callback(*arguments[: len(operand_avals)])
        arrays = [dtypes.canonicalize_value(numpy.asarray(x)) for x in values]
        return arrays + list(arguments[len(operand_avals) :])

    ctx.module_context.add_keepalive(named := Callback(call))
    tokens = [] if token is None else [token]
    results = _named_op(
        ctx,
        "callback",
        [*operands, *tokens],
        [*result_avals, *[mlir.core.abstract_token] * len(tokens)],
        name=named.name,
        pure=not options["has_side_effect"],
    )
    return results[: len(result_avals)], results[-1] if tokens else None, named


def set_rule(primitive: Any, rule: Any) -> None:
    """`register_lowering` would refuse a platform whose plugin is not loaded."""
    mlir._platform_specific_lowerings[PLATFORM][primitive] = mlir.LoweringRuleEntry(rule, True)


@functools.cache
def register() -> None:
    rules = {
        linalg.eigh_p: _eigh,
        linalg.lu_p: _lu,
        linalg.svd_p: _svd,
        debugging.debug_callback_p: debugging.debug_callback_lowering,
        debugging.debug_print_p: debugging.debug_print_lowering_rule,
        checkify.check_p: checkify.check_lowering_rule,
    }
    for primitive, rule in rules.items():
        set_rule(primitive, rule)
    callback.emit_python_callback = functools.partial(_emit_callback, callback.emit_python_callback)
