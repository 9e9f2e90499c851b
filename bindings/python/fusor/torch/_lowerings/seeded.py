"""Attention and random numbers; see `_own_ops.py`."""

import math
from collections.abc import Sequence
from typing import Any

from fusor import Shape, Value
from fusor.torch import _own_ops  # noqa: F401
from fusor.torch._bounds import Requirement
from fusor.torch._compile import settings
from fusor.torch._ladder import next_rung
from fusor.torch._lowerings.graph import HloGraph, lowers, wide

# Flips half of a seed's bits, for a second stream of numbers.
_OTHER_STREAM = 0x5555_5555_5555_5555


def _seed(g: HloGraph, seeds: Value, index: int) -> Value:
    return g.reshape(g.slice(seeds, 0, index, index + 1), [])


def _resized(g: HloGraph, x: Value, dims: Sequence[int], fill: float) -> Value:
    """At the end of each dimension."""
    old, dims = x.shape.dims, (1, 1, 1, 1, *dims)[-len(x.shape.dims) :]
    edges: dict[int, Sequence[int]] = {d: (0, dims[d] - size) for d, size in enumerate(old)}
    return x if old == dims else g.pad(x, fill, edges)


def _on_rungs(
    g: HloGraph, operands: Sequence[Value], bias: Value | None, is_causal: bool
) -> tuple[list[Value], Value | None]:
    queries, keys = (x.shape.dims[2] for x in operands[:2])
    if bias is None and next_rung(keys) > keys and not (is_causal and queries == keys):
        bias = g.like(0, Shape(operands[0].shape.type, (1, 1, 1, keys)))
    if bias:
        *outer, rows, _ = bias.shape.dims
        bias = _resized(
            g, g.expand(bias, (*outer, rows, keys)), (*outer, rows, next_rung(keys)), -math.inf
        )
        bias = _resized(
            g, bias, (*outer, next_rung(rows) if rows == queries else 1, next_rung(keys)), 0
        )
    grown = [(*x.shape.dims[:2], next_rung(x.shape.dims[2]), *x.shape.dims[3:]) for x in operands]
    return [_resized(g, x, dims, 0) for x, dims in zip(operands, grown, strict=True)], bias


def _attend(
    g: HloGraph,
    name: str,
    operands: Sequence[Value],
    bias: Value | None,
    seeds: Value | None,
    index: int,
    dropout: float,
    is_causal: bool,
    scale: float | None,
    rounds_up: bool,
    _dnn: str,
    **more: Any,
) -> Any:
    if bias:
        bias = g.reshape(bias, (1, 1, 1, 1, *bias.shape.dims)[-4:])
    if rounds_up:
        operands, bias = _on_rungs(g, operands, bias, is_causal)
    extras = ([bias] if bias else []) + ([_seed(g, seeds, index)] if seeds else [])
    options = {"bias": bool(bias), "dropout": dropout, "causal": is_causal, "scale": scale}
    results = g.op(name, *operands, *extras, full_precision=True, **options, **more)
    return [_resized(g, x, each.dims, 0) for x, each in zip(results, g.result, strict=False)]


@lowers("fusor::attention")
def attention(g: HloGraph, _order: Sequence[int], *arguments: Any) -> Any:
    return _attend(g, "attention", arguments[:3], *arguments[3:])


@lowers("fusor::attention_gradients")
def attention_gradients(g: HloGraph, _orders: Sequence[int], *arguments: Any) -> Any:
    more: dict[str, Any] = {"may_vary": not settings().is_deterministic}
    if 3 in g.used:
        more["bias_gradient"] = True
    return _attend(g, "attention_grad", arguments[:6], *arguments[6:], **more)


def _shifted(g: HloGraph, bits: Value, amount: int) -> Value:
    return g.apply("shift-right-logical", bits, g.like(amount, bits.shape))


def _fractions(g: HloGraph, bits: Value, type: str) -> Value:
    """From 0 up to 1."""
    if type == "f64":
        return g.convert(_shifted(g, bits, 11), type) * 2.0**-53
    return g.convert(_shifted(g, g.convert(bits, "u32"), 8), type) * 2.0**-24


def _uniform(g: HloGraph, bits: Value, type: str, low: float, high: float) -> Value:
    x = g.convert(_fractions(g, bits, wide(type)) * (high - low) + low, type)
    return g.select(g.compare("LT", x, high), x, low)  # Rounding may reach the open end.


def _normal(g: HloGraph, bits: Value, more_bits: Value, type: str) -> Value:
    """By Box and Muller. The smallest fraction sets how far the tails reach, so all bits count."""
    word, width = ("u64", 64) if type == "f64" else ("u32", 32)
    fractions = (g.convert(g.convert(bits, word), type) + 0.5) * 2.0**-width
    angles = _fractions(g, more_bits if type == "f64" else _shifted(g, bits, 32), type) * math.tau
    return g.apply("sqrt", g.apply("log", fractions) * -2) * g.apply("cosine", angles)


def _integers(g: HloGraph, bits: Value, low: int, high: int) -> Value:
    steps = g.convert(g.apply("mulhi", bits, g.like(high - low, bits.shape)), "s64")
    return steps + g.like(low, steps.shape)


def _bernoulli(g: HloGraph, bits: Value, chance: float) -> Value:
    limit = round(chance * 2**32)
    if limit == 2**32:
        return g.like(True, Shape("pred", bits.shape.dims))
    return g.compare("LT", g.convert(bits, "u32"), limit)


@lowers("fusor::random")
def random(g: HloGraph, seeds: Value, index: int, *arguments: Any) -> Value:
    *_, distribution, a, b, chances = arguments
    type, dims = g.result.shape
    seed = _seed(g, seeds, index)
    bits = g.op("random_bits", seed, count=math.prod(dims))
    if chances:
        chances = g.convert(chances, wide(chances.shape.type))
        is_valid = g.apply("and", g.compare("GE", chances, 0), g.compare("LE", chances, 1))
        g.require(
            is_valid, Requirement("bernoulli", complaint="a probability is not between 0 and 1")
        )
        fractions = g.reshape(_fractions(g, bits, chances.shape.type), dims)
        return g.compare("LT", fractions, chances)
    if distribution == "normal":
        other = g.apply("xor", seed, g.like(_OTHER_STREAM, seed.shape))
        more_bits = g.op("random_bits", other, count=math.prod(dims))
        x = _normal(g, bits, more_bits, wide(type)) * b + a
    elif distribution == "uniform":
        x = _uniform(g, bits, type, a, b)
    else:
        x = _integers(g, bits, a, b) if distribution == "integers" else _bernoulli(g, bits, a)
    return g.reshape(x, dims)
