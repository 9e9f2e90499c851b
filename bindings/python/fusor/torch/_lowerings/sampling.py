"""grid_sample in two and three dimensions, and its gradients."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from fusor import Shape, Value
from fusor.torch._lowerings.graph import HloGraph, Unsupported, lowers, refuse_empty, wide
from fusor.torch._lowerings.indexing import Positions
from fusor.torch._taps import CUBIC_SHARPNESS

_LINEAR, _NEAREST, _CUBIC = range(3)
_ZEROS, _BORDER, _REFLECTION = range(3)


class _Tap(NamedTuple):
    position: Value
    weight: Value
    slope: Value  # Of the weight, by the grid's coordinate.


class _Axis(NamedTuple):
    g: HloGraph
    size: int
    padding: int
    aligns_corners: bool

    def confine(self, x: Value) -> tuple[Value, Value]:
        """A place as the padding moves it, and the derivative of that."""
        g, slope = self.g, self.g.like(1, x.shape)
        if self.padding == _REFLECTION:
            start, span = (0, self.size - 1) if self.aligns_corners else (-0.5, self.size)
            phase = g.binary("remainder", g.apply("abs", x - start), 2 * span or 1)
            is_back = g.compare("GE", phase, span)
            slope = g.where(g.compare("NE", is_back, g.compare("LT", x, start)), -1, slope)
            x = g.select(is_back, 2 * span - phase, phase) + start
        if self.padding != _ZEROS:
            is_inside = g.apply("and", g.compare("GT", x, 0), g.compare("LT", x, self.size - 1))
            x = g.clamp(g.where(g.is_nan(x), 0, x), 0, self.size - 1)
            slope = g.select(is_inside, slope, 0)
        return x, slope

    def taps(self, coordinate: Value, mode: int) -> list[_Tap]:
        g, scale = self.g, (self.size - self.aligns_corners) / 2
        x = (coordinate + 1) * scale - (0 if self.aligns_corners else 0.5)
        if mode == _CUBIC:
            below = g.apply("floor", x)
            return [self._cubic_tap(below + k, x - below - k, k, scale) for k in range(-1, 3)]
        x, slope = self.confine(x)
        if mode == _NEAREST:
            return [_Tap(g.apply("round-nearest-even", x), g.like(1, x.shape), g.like(0, x.shape))]
        below = g.apply("floor", x)
        return [
            _Tap(below, below + 1 - x, slope * -scale),
            _Tap(below + 1, x - below, slope * scale),
        ]

    def _cubic_tap(self, position: Value, offset: Value, k: int, scale: float) -> _Tap:
        a, sign = CUBIC_SHARPNESS, 1 if k <= 0 else -1
        d = offset * sign
        if k in (0, 1):
            weight, slope = ((a + 2) * d - (a + 3)) * d * d + 1, (3 * (a + 2) * d - 2 * (a + 3)) * d
        else:
            weight, slope = (((d - 5) * d + 8) * d - 4) * a, ((3 * d - 10) * d + 8) * a
        return _Tap(self.confine(position)[0], weight, slope * (sign * scale))


class _Sampler:
    """Works on [image, point, channel]."""

    def __init__(self, g: HloGraph, x: Value, grid: Value, mode: int, *options: Any) -> None:
        refuse_empty(x, grid)
        images, channels, *self.sizes = x.shape.dims
        if mode == _CUBIC and len(self.sizes) != 2:
            raise Unsupported("only images can be bicubic")
        self.g, self.type, count = g, wide(x.shape.type), len(self.sizes)
        self.pixels = g.reshape(g.move(x, 1, -1), [images, math.prod(self.sizes), channels])
        self.dims = images, math.prod(grid.shape.dims[1:-1])
        grid = g.reshape(g.convert(grid, self.type), [*self.dims, count])
        coordinates = [g.reshape(g.slice(grid, 2, d, d + 1), self.dims) for d in range(count)]
        pairs = zip(self.sizes, reversed(coordinates), strict=True)
        self.axes = [_Axis(g, size, *options).taps(each, mode) for size, each in pairs]

    def corners(self) -> Iterator[tuple[tuple[_Tap, ...], Value]]:
        """Each with its pixel, which is one past the last if it is outside the image."""
        g = self.g
        for taps in itertools.product(*self.axes):
            pixel, is_inside = (
                g.like(0, Shape("s64", self.dims)),
                g.like(1, Shape("pred", self.dims)),
            )
            for tap, size in zip(taps, self.sizes, strict=True):
                pixel = pixel * size + g.convert(tap.position, "s64")
                fits = g.apply(
                    "and", g.compare("GE", tap.position, 0), g.compare("LT", tap.position, size)
                )
                is_inside = g.apply("and", is_inside, fits)
            yield taps, g.select(is_inside, pixel, math.prod(self.sizes))

    def at(self, pixels: Value, pixel: Value) -> Positions:
        return Positions(self.g, pixels, {1: pixel}, batch=[0])

    def weighted(self, x: Value, pixel: Value, factors: list[Value]) -> Value:
        spread = functools.partial(self.g.spread, dims=x.shape.dims, places=[0, 1])
        is_inside = spread(self.g.compare("LT", pixel, math.prod(self.sizes)))
        weights = spread(math.prod(factors[1:], start=factors[0]))
        return self.g.select(is_inside, self.g.convert(x, self.type) * weights, 0)

    def sum(self, axis_of_slope: int | None = None) -> Value:
        terms = []
        for taps, pixel in self.corners():
            factors = [
                tap.slope if d == axis_of_slope else tap.weight for d, tap in enumerate(taps)
            ]
            terms.append(self.weighted(self.at(self.pixels, pixel).read(), pixel, factors))
        return sum(terms[1:], terms[0])


@lowers("grid_sampler_2d grid_sampler_3d")
def grid_sample(g: HloGraph, *arguments: Any) -> Value:
    return g.reshape(g.move(_Sampler(g, *arguments).sum(), 2, 1), g.result.dims)


@lowers("grid_sampler_2d_backward grid_sampler_3d_backward")
def grid_sample_backward(g: HloGraph, dy: Value, x: Value, grid: Value, *rest: Any) -> list[Value]:
    sampler = _Sampler(g, x, grid, *rest[:3])
    dy = g.reshape(g.move(g.convert(dy, sampler.type), 1, -1), [*sampler.dims, x.shape.dims[1]])
    corners = list(sampler.corners())
    shares = [sampler.weighted(dy, pixel, [tap.weight for tap in taps]) for taps, pixel in corners]
    pixels = g.apply("concatenate", *(pixel for _, pixel in corners), dimensions=[1])
    at = sampler.at(g.like(0, Shape(sampler.type, sampler.pixels.shape.dims)), pixels)
    dx = at.write(g.apply("concatenate", *shares, dimensions=[1]), "add")
    slopes = [
        g.reshape(g.reduce("add", sampler.sum(d) * dy, [2]), [*grid.shape.dims[:-1], 1])
        for d in reversed(range(len(sampler.sizes)))
    ]
    return [
        g.reshape(g.move(dx, 2, 1), x.shape.dims),
        g.apply("concatenate", *slopes, dimensions=[len(grid.shape.dims) - 1]),
    ]
