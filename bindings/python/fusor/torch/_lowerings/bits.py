"""Ops on the bits of integers and floats."""

import math

import ml_dtypes

from fusor import Shape, Value
from fusor._shape import DTYPES
from fusor.torch._lowerings.elementwise import pointwise
from fusor.torch._lowerings.graph import HloGraph, Unsupported, is_float, lowers


def _bitcast(g: HloGraph, x: Value, type: str) -> Value:
    return g.apply("bitcast-convert", x, shape=Shape(type, x.shape.dims))


def _bits(g: HloGraph, x: Value) -> Value:
    return _bitcast(g, x, f"s{8 * x.shape.dtype.itemsize}")


@lowers("view.dtype")
def view_as_type(g: HloGraph, x: Value, *_: object) -> Value:
    if g.result.dims != x.shape.dims:
        raise Unsupported("it changes the size of an element")
    return _bitcast(g, x, g.result.shape.type)


def _shift_right(g: HloGraph, x: Value, amount: Value) -> Value:
    kind = "logical" if x.shape.type[0] == "u" else "arithmetic"
    return g.apply(f"shift-right-{kind}", x, amount)


def _forms(side: str) -> str:
    forms = [
        f"bitwise_{side}_shift.{form}" for form in ("Tensor", "Tensor_Scalar", "Scalar_Tensor")
    ]
    return " ".join([*forms, f"__{side[0]}shift__.Tensor", f"__{side[0]}shift__.Scalar"])


pointwise(_forms("left"), lambda g, x, amount: g.apply("shift-left", x, amount))
pointwise(_forms("right"), _shift_right)


@lowers("signbit")
def has_sign_bit(g: HloGraph, x: Value) -> Value:
    return g.compare("LT", _bits(g, x) if is_float(x.shape.type) else x, 0)


def with_sign_of(g: HloGraph, x: Value, sign: Value) -> Value:
    size = g.apply("abs", x)
    return g.select(has_sign_bit(g, sign), -size, size)


pointwise("copysign.Tensor copysign.Scalar", with_sign_of, is_exact=True)


@lowers("nextafter")
def next_after(g: HloGraph, x: Value, goal: Value) -> Value:
    x, goal = (g.like(each, g.result.shape) for each in (x, goal))
    bits = _bits(g, x)
    grows = g.compare("EQ", g.compare("LT", x, goal), g.compare("GT", x, 0))
    least = g.like(1, bits.shape)
    least = g.select(
        has_sign_bit(g, goal), g.binary("or", least, -(1 << 8 * x.shape.dtype.itemsize - 1)), least
    )
    stepped = g.select(g.compare("EQ", x, 0), least, g.select(grows, bits + 1, bits - 1))
    stepped = g.select(g.compare("EQ", x, goal), goal, _bitcast(g, stepped, x.shape.type))
    return g.where(g.apply("or", g.is_nan(x), g.is_nan(goal)), math.nan, stepped)


@lowers("frexp.Tensor")
def split_exponent(g: HloGraph, x: Value) -> list[Value]:
    x = g.convert(x, "f64" if x.shape.type == "f64" else "f32")
    info = ml_dtypes.finfo(DTYPES[x.shape.type])
    is_subnormal = g.compare("LT", g.apply("abs", x), float(info.smallest_normal))
    bits = _bits(g, g.select(is_subnormal, x * 2.0**info.nmant, x))
    field = g.binary("and", g.binary("shift-right-logical", bits, info.nmant), 2**info.nexp - 1)
    exponent = field + info.minexp
    fraction = _bitcast(g, bits - g.binary("shift-left", exponent, info.nmant), x.shape.type)
    exponent = g.select(is_subnormal, exponent - info.nmant, exponent)
    is_plain = g.apply("and", g.apply("is-finite", x), g.compare("NE", x, 0))
    return [g.select(is_plain, fraction, x), g.select(is_plain, exponent, 0)]
