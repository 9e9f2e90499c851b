"""Special functions. Their polynomials are fitted to PyTorch's f64 functions when first used."""

import functools
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from numpy.polynomial import chebyshev

from fusor import Value
from fusor.torch._eager import outside_tracing
from fusor.torch._lowerings.bits import with_sign_of
from fusor.torch._lowerings.elementwise import pointwise, promoted
from fusor.torch._lowerings.graph import HloGraph, Unsupported, lowers

Smooth = Callable[[Any], Any]
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
# From here on, the series with those numbers are exact in f64.
_ASYMPTOTIC = 10


@functools.cache
def _fit(function: Smooth, low: float, high: float, type: str) -> list[float]:
    """Chebyshev coefficients, as far as the type can tell them from 0."""

    def sample(t: Any) -> Any:
        with outside_tracing():
            return function(torch.from_numpy(low + (t + 1) / 2 * (high - low))).numpy()

    terms = chebyshev.chebinterpolate(sample, 49)  # No node lies in the middle.
    matters = abs(terms) > abs(terms).max() * (2e-15 if type == "f64" else 1e-8)
    count = next((i for i in range(2, 49) if not matters[i : i + 2].any()), None)
    return [*map(float, terms[:count])]


def _fitted(g: HloGraph, function: Smooth, x: Value, *edges: float) -> Value:
    """With a polynomial between each two edges."""
    total = None
    for low, high in pairwise(edges):
        t = x * (2 / (high - low)) - (high + low) / (high - low)
        first, *rest = _fit(function, low, high, x.shape.type)
        near = far = g.like(0, x.shape)
        for term in reversed(rest):
            near, far = 2 * t * near + (term - far), near
        piece = t * near - far + first
        total = piece if total is None else g.select(g.compare("LT", x, low), total, piece)
    assert total is not None
    return total


def _polynomial(x: Value, terms: Sequence[float]) -> Any:
    return terms[0] + x * _polynomial(x, terms[1:]) if len(terms) > 1 else terms[0]


def _scaled_tail(t: Any) -> Any:
    x = 4 * (1 + t) / (1 - t)
    return (1 + 2 * x) * torch.special.erfcx(x)


def _erfcx_of_size(g: HloGraph, x: Value) -> Value:
    size = g.apply("abs", x)
    return _fitted(g, _scaled_tail, 1 - 8 / (size + 4), -1, 1) * 0.5 / (size + 0.5)


def _exp_of_square(g: HloGraph, x: Value, sign: int) -> Value:
    """The square of the leading bits is exact."""
    x = g.clamp(x, -30, 30)
    head = g.apply("round-nearest-even", x * 64) * (1 / 64)
    rest = g.apply("exponential", (x - head) * (x + head) * sign)
    return g.apply("exponential", head * head * sign) * rest


def _erfc(g: HloGraph, x: Value) -> Value:
    tail = _exp_of_square(g, x, -1) * _erfcx_of_size(g, x)
    return g.select(g.compare("LT", x, 0), 2 - tail, tail)


def _erfcx(g: HloGraph, x: Value) -> Value:
    scaled = _erfcx_of_size(g, x)
    return g.select(g.compare("LT", x, 0), 2 * _exp_of_square(g, x, 1) - scaled, scaled)


def _inverse_ratio(depth: Any) -> Any:
    """erfinv(y) / y, where depth^2 = -log(1 - y^2)."""
    y = (-torch.expm1(-(depth**2))).sqrt()
    far = torch.special.ndtri(torch.exp(-(depth**2)) / (1 + y) / 2) * -math.sqrt(0.5)
    return torch.where(y < 0.5, y.erfinv(), far) / y


def _inverse_error(g: HloGraph, y: Value, gap: Value, *edges: float) -> Value:
    """`gap` is 1 - y^2."""
    depth = g.apply("sqrt", -g.apply("log", g.binary("minimum", gap, 1)))
    ratio = _fitted(g, _inverse_ratio, depth, *edges)
    return y * g.where(g.compare("EQ", gap, 0), math.inf, ratio)


def _ndtri(g: HloGraph, p: Value) -> Value:
    edges = (0, 2, 4, 11, 26.5) if p.shape.type == "f64" else (0, 2, 4, 11)
    return _inverse_error(g, 2 * p - 1, 4 * p * (1 - p), *edges) * math.sqrt(2)


pointwise("erfc", _erfc)
pointwise("special_erfcx", _erfcx)
pointwise("erfinv", lambda g, y: _inverse_error(g, y, (1 - y) * (1 + y), 0, 2, 4, 6.1))
pointwise("special_ndtri", _ndtri)


def _bessel(scaled: Smooth, is_odd: bool) -> Callable[[HloGraph, Value], Value]:
    def near(x: Any) -> Any:
        return scaled(x) / x if is_odd else scaled(x)

    def far(t: Any) -> Any:
        return scaled(1 / t) / t.sqrt()

    def lower(g: HloGraph, x: Value) -> Value:
        size = g.apply("abs", x)
        small = _fitted(g, near, size, 0, 2, 8) * (size if is_odd else 1)
        large = _fitted(g, far, 1 / size, 0, 1 / 8) * g.apply("rsqrt", size)
        y = g.select(g.compare("LT", size, 8), small, large)
        return with_sign_of(g, y, x) if is_odd else y

    return lower


for _order, _scaled in enumerate(
    map(_bessel, (torch.special.i0e, torch.special.i1e), (False, True))
):
    pointwise(f"special_i{_order}e", _scaled)
    pointwise(
        f"{('i0', 'special_i1')[_order]} special_modified_bessel_i{_order}",
        lambda g, x, scaled=_scaled: scaled(g, x) * g.apply("exponential", g.apply("abs", x)),
    )


def _gamma_below_one(x: Any) -> Any:
    return (x + 1).lgamma() / ((x + 1) - 1) / ((x + 1) - 2)


def _gamma_above_one(x: Any) -> Any:
    return x.lgamma() / (x - 1) / (x - 2)


def _log_gamma(g: HloGraph, x: Value) -> Value:
    z = g.apply("abs", x)
    log = g.apply("log", z)
    terms = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]
    y = (z - 0.5) * (log - 1) + (
        _polynomial(1 / (z * z), terms) / z + math.log(math.tau / math.e) / 2
    )
    middle = _fitted(g, _gamma_above_one, z, 1, 3, _ASYMPTOTIC) * (z - 1) * (z - 2)
    y = g.select(g.compare("LT", z, _ASYMPTOTIC), middle, y)
    y = g.select(
        g.compare("LT", z, 1), _fitted(g, _gamma_below_one, z, 0, 1) * z * (z - 1) - log, y
    )
    sine = g.apply("sine", g.apply("abs", z - g.apply("round-nearest-even", z)) * math.pi)
    mirrored = -(g.apply("log", sine / math.pi) + log + y)
    y = g.select(g.compare("LT", x, 0), mirrored, y)
    return g.where(g.apply("or", g.compare("EQ", z, math.inf), g.compare("EQ", z, 0)), math.inf, y)


pointwise("lgamma", _log_gamma)


def _zeta(g: HloGraph, s: int, x: Value) -> Value:
    """The sum of (x + k)^-s for x > 0, by Euler and Maclaurin. For s = 1 it is -digamma(x)."""

    def inverse_power(base: Value, exponent: int) -> Any:
        return math.prod([1 / base] * exponent)

    shift = _ASYMPTOTIC + s
    z = x + shift
    terms = [
        b * math.prod(range(s, s + 2 * k - 1)) / math.factorial(2 * k)
        for k, b in enumerate(_BERNOULLI, 1)
    ]
    total: Value = inverse_power(z, s) * (0.5 + _polynomial(1 / (z * z), terms) / z)
    for k in reversed(range(shift)):
        total += inverse_power(x + k, s)
    return total - g.apply("log", z) if s == 1 else total + inverse_power(z, s - 1) / (s - 1)


@lowers("polygamma")
def polygamma(g: HloGraph, n: int, x: Value) -> Value:
    if not 0 <= n <= 8:
        raise Unsupported("its order is over 8")
    (x,), s = promoted(g, x), n + 1
    is_negative, fraction = g.compare("LE", x, 0), x - g.apply("floor", x)
    y = _zeta(g, s, g.select(is_negative, 1 - x, x))
    # The sum over all whole numbers has a period of 1.
    mirrored = _zeta(g, s, fraction) + (_zeta(g, s, g.apply("ceil", x) - x) - y) * (-1) ** s
    pole = g.like(math.nan if n == 0 else math.inf, x.shape)
    if n == 0:
        pole = g.select(g.compare("EQ", x, 0), with_sign_of(g, g.like(math.inf, x.shape), x), pole)
    y = g.select(is_negative, g.select(g.compare("EQ", fraction, 0), pole, mirrored), y)
    return y * float((-1) ** s * math.factorial(n))


lowers("digamma")(lambda g, x: polygamma(g, 0, x))
