"""Arithmetic, comparisons, conversions and constants."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from fusor import Shape, Value
from fusor.torch._layout import TYPES
from fusor.torch._lowerings.graph import HloGraph, Unsupported, is_float, lowers, wide

Operand = Value | float


def promoted(g: HloGraph, *operands: Operand, is_exact: bool = False) -> list[Value]:
    """In the result's shape. Narrow floats are widened, unless that would change no result."""
    type, dims = g.result.shape
    as_they_are = is_exact and all(isinstance(x, Value) and x.shape.type == type for x in operands)
    # Eager converts arrays to the result's type first, and keeps the digits of scalars.
    rounded = [g.convert(x, type) if isinstance(x, Value) and x.shape.dims else x for x in operands]
    return [g.like(x, Shape(type if as_they_are else wide(type), dims)) for x in rounded]


def _rounded_and_promoted(g: HloGraph, *operands: Operand) -> list[Value]:
    """For the ops whose scalars eager rounds too."""
    return promoted(g, *(g.convert(x, g.result.shape.type) for x in operands))


def pointwise(names: str, compute: Callable[..., Value], is_exact: bool = False) -> None:
    lowers(names)(lambda g, *operands: compute(g, *promoted(g, *operands, is_exact=is_exact)))


def _opcode(names: str, opcode: str, for_bools: str = "", is_exact: bool = False) -> None:
    def compute(g: HloGraph, *x: Value) -> Value:
        return g.apply(for_bools if for_bools and x[0].shape.type == "pred" else opcode, *x)

    pointwise(names, compute, is_exact)


for _name in "acos acosh asin asinh atan2 atanh cosh erf log rsqrt sinh sqrt tan tanh".split():  # noqa: SIM905
    _opcode(_name, _name)
for _name in ("and", "or", "xor"):
    _opcode(f"bitwise_{_name}.Tensor bitwise_{_name}.Scalar logical_{_name}", _name)
_opcode("bitwise_not logical_not", "not")
lowers("abs")(lambda g, x: g.apply("abs", g.convert(x, wide(x.shape.type))))
_opcode("cos", "cosine")
_opcode("exp", "exponential")
_opcode("expm1", "exponential-minus-one")
_opcode("log1p", "log-plus-one")
_opcode("maximum", "maximum", "or", is_exact=True)
_opcode("minimum", "minimum", "and", is_exact=True)
_opcode("mul.Tensor mul.Scalar", "multiply", "and", is_exact=True)
_opcode("neg", "negate", is_exact=True)
_opcode("sigmoid", "logistic")
_opcode("sin", "sine")
pointwise("div.Tensor div.Scalar true_divide.Tensor true_divide.Scalar", lambda g, x, y: x / y)
pointwise("atan", lambda g, x: g.apply("atan2", x, g.like(1, x.shape)))
pointwise("reciprocal", lambda g, x: 1 / x)
pointwise("exp2", lambda g, x: g.apply("power", g.like(2, x.shape), x))
pointwise("log2", lambda g, x: g.apply("log", x) / math.log(2))
pointwise("log10", lambda g, x: g.apply("log", x) / math.log(10))
pointwise("relu", lambda g, x: g.apply("maximum", x, g.like(0, x.shape)), is_exact=True)


pointwise("ldexp.Tensor", lambda g, x, n: x * g.apply("power", g.like(2, n.shape), n))
pointwise("hypot", lambda g, x, y: g.apply("abs", g.apply("complex", x, y)))


def _skipping_nans(opcode: str, g: HloGraph, x: Value, y: Value) -> Value:
    return g.apply(opcode, g.select(g.is_nan(x), y, x), g.select(g.is_nan(y), x, y))


pointwise("fmax", functools.partial(_skipping_nans, "maximum"), is_exact=True)
pointwise("fmin", functools.partial(_skipping_nans, "minimum"), is_exact=True)


@lowers("round.decimals")
def round_to_decimals(g: HloGraph, x: Value, *, decimals: int) -> Value:
    if not is_float(x.shape.type):
        raise Unsupported("it rounds integers")
    (x,), power = promoted(g, x), 10.0 ** abs(decimals)
    if decimals < 0:
        return g.apply("round-nearest-even", x / power) * power
    return g.apply("round-nearest-even", x * power) / power


@lowers("sign")
def sign(g: HloGraph, x: Value) -> Value:
    """Of a NaN or of -0, it is +0."""
    below = g.select(g.compare("LT", x, 0), g.like(-1, x.shape), 0)
    return g.select(g.compare("GT", x, 0), g.like(1, x.shape), below)


def _rounded(g: HloGraph, opcode: str, x: Value) -> Value:
    return g.apply(opcode, x) if is_float(x.shape.type) else x


def _truncated(g: HloGraph, x: Value) -> Value:
    return g.select(g.compare("LT", x, 0), _rounded(g, "ceil", x), _rounded(g, "floor", x))


pointwise("ceil", lambda g, x: _rounded(g, "ceil", x))
pointwise("floor", lambda g, x: _rounded(g, "floor", x))
pointwise("round", lambda g, x: _rounded(g, "round-nearest-even", x))
pointwise("trunc", _truncated)


@lowers("add.Tensor add.Scalar")
def add(g: HloGraph, x: Operand, y: Operand, alpha: float = 1) -> Value:
    x, y = promoted(g, x, y, is_exact=alpha == 1)
    y = y if alpha == 1 else y * g.like(alpha, y.shape)
    return g.apply("or", x, y) if x.shape.type == "pred" else x + y


@lowers("sub.Tensor sub.Scalar")
def subtract(g: HloGraph, x: Operand, y: Operand, alpha: float = 1) -> Value:
    x, y = promoted(g, x, y, is_exact=alpha == 1)
    return x - (y if alpha == 1 else y * g.like(alpha, y.shape))


def _remainder_and_wrap(g: HloGraph, x: Value, y: Value) -> tuple[Value, Value]:
    """C's remainder, and whether its sign is not the divisor's."""
    rest = g.apply("remainder", x, y)
    differs = g.compare("NE", g.compare("LT", rest, 0), g.compare("LT", y, 0))
    return rest, g.apply("and", differs, g.compare("NE", rest, 0))


@lowers("fmod.Tensor fmod.Scalar")
def truncated_remainder(g: HloGraph, x: Operand, y: Operand) -> Value:
    return g.apply("remainder", *_rounded_and_promoted(g, x, y))


@lowers("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor")
def remainder(g: HloGraph, x: Operand, y: Operand) -> Value:
    x, y = _rounded_and_promoted(g, x, y)
    rest, wraps = _remainder_and_wrap(g, x, y)
    return g.select(wraps, rest + y, rest)


@lowers("div.Tensor_mode div.Scalar_mode")
def divide(g: HloGraph, x: Operand, y: Operand, *, rounding_mode: str | None) -> Value:
    by_array = isinstance(y, Value) and bool(y.shape.dims)
    x, y = promoted(g, x, y)
    if rounding_mode is None:
        return x / y
    if rounding_mode == "trunc":  # Eager rounds a quotient of 16-bit arrays first.
        return _truncated(g, g.convert(x / y, g.result.shape.type) if by_array else x / y)
    rest, wraps = _remainder_and_wrap(g, x, y)
    whole = _rounded(g, "round-nearest-afz", (x - rest) / y)
    floor = g.select(wraps, whole - 1, whole)
    if is_float(x.shape.type):  # A zero has the sign of the quotient.
        floor = g.select(g.compare("EQ", floor, 0), x / y * 0, floor)
    return g.select(g.compare("EQ", y, 0), x / y, floor)


@lowers("pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar")
def power(g: HloGraph, base: Operand, exponent: Operand) -> Value:
    if isinstance(exponent, int) and exponent < 0 and g.result.shape.type[0] in "psu":
        raise Unsupported("it raises an integer to a negative power")
    x, y = _rounded_and_promoted(g, base, exponent)
    if not isinstance(exponent, Value) and exponent in (1, 2, 3):
        return math.prod([x] * (int(exponent) - 1), start=x)
    if not isinstance(exponent, Value) and exponent in (0.5, -0.5):
        return g.apply("sqrt" if exponent > 0 else "rsqrt", x)
    return g.apply("power", x, y)


@lowers("clamp clamp.Tensor")
def clamp(g: HloGraph, x: Value, min: Operand | None = None, max: Operand | None = None) -> Value:
    x = g.like(x, g.result.shape)
    for opcode, bound in (("maximum", min), ("minimum", max)):
        if bound is not None:
            x = g.apply(opcode, x, g.like(bound, x.shape))
    return x


@lowers("where.self")
def where(g: HloGraph, condition: Value, x: Value, y: Value) -> Value:
    shape = g.result.shape
    return g.select(g.like(condition, Shape("pred", shape.dims)), g.like(x, shape), y)


def _comparison(direction: str) -> Callable[..., Value]:
    def compare(g: HloGraph, x: Value, y: Operand) -> Value:
        common = Shape(TYPES[torch.result_type(*g.stand_ins())], g.result.dims)
        return g.compare(direction, g.like(x, common), y)

    return compare


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    lowers(f"{_name}.Tensor {_name}.Scalar")(_comparison(_name.upper()))


@lowers("isnan")
def is_nan(g: HloGraph, x: Value) -> Value:
    return g.is_nan(x)


@lowers("isinf")
def is_infinite(g: HloGraph, x: Value) -> Value:
    return g.compare(
        "EQ", g.apply("abs", g.convert(x, "f64" if x.shape.type == "f64" else "f32")), math.inf
    )


@lowers("_to_copy clone alias detach lift_fresh_copy prims::convert_element_type")
def same(g: HloGraph, x: Value, *_: Any, **options: Any) -> Value:
    source = g.layouts[0]
    is_by_value = (
        source.device.type == "cpu" and not source.dims and not options.get("non_blocking")
    )
    if source.device != g.result.device and not is_by_value:
        raise Unsupported("it moves a tensor between devices")
    return x


@lowers("copy copy_ fill.Scalar fill.Tensor full_like full")
def overwrite(g: HloGraph, target: Any, source: Operand, *_: Any, **__: Any) -> Value:
    return g.like(source, g.result.shape)


@lowers("scalar_tensor")
def scalar(g: HloGraph, number: float, **_: Any) -> Value:
    return g.like(number, g.result.shape)


@lowers("empty.memory_format empty_strided empty_permuted new_empty_strided _efficientzerotensor")
def empty(g: HloGraph, *_: Any, **__: Any) -> Value:
    return g.like(0, g.result.shape)


@lowers("arange.start_step")
def arange(g: HloGraph, start: Operand, end: Operand, step: Operand = 1, **_: Any) -> Value:
    type = "f64" if is_float(g.result.shape.type) else "s64"
    counts = g.iota(g.result.dims, 0, type)
    numbers = counts * g.like(step, counts.shape) + g.like(start, counts.shape)
    if (
        g.result.shape.type == "s64"
        and not isinstance(start, Value)
        and not isinstance(step, Value)
    ):
        ends = int(start), int(start) + int(step) * (g.result.dims[0] - 1)
        g.limits[numbers] = min(ends), max(ends)
    return numbers


@lowers("prims::iota")
def iota(g: HloGraph, length: int, *, start: int, step: int, **_: Any) -> Value:
    return arange(g, start, start + step * length, step)
