"""Resizes, adaptive pools and mirrored pads along one axis, as tables of weighted positions."""

from dataclasses import dataclass
from typing import Any

import numpy

CUBIC_SHARPNESS = -0.75


@dataclass(frozen=True)
class Taps:
    """Result i is the sum over k of `weights[i, k] * x[positions[i, k]]`.

    A position of -1 is no tap, which differs from a weight of 0 if x has an infinity.
    """

    positions: Any
    weights: Any
    size: int  # Of x.

    def transposed(self) -> "Taps":
        """The gradient, which is then a gather too."""
        count = len(self.positions)
        results, _ = exists = numpy.nonzero(self.positions >= 0)
        pairs, pair_of = numpy.unique(self.positions[exists] * count + results, return_inverse=True)
        sources, results = numpy.divmod(pairs, count)
        places = numpy.arange(len(pairs)) - numpy.searchsorted(sources, sources)
        positions = numpy.full((self.size, places.max() + 1), -1)
        weights = numpy.ones(positions.shape)
        positions[sources, places] = results
        weights[sources, places] = numpy.bincount(pair_of, self.weights[exists])
        return Taps(positions, weights, count)


def _selection(positions: Any, size: int) -> Taps:
    return Taps(positions[:, None], numpy.ones((len(positions), 1)), size)


def reflection(size: int, before: int, after: int) -> Taps:
    return _selection(size - 1 - abs(size - 1 - abs(numpy.arange(-before, size + after))), size)


def sliding_sum(
    old: int, new: int, window: int, stride: int, padding: int, dilation: int = 1
) -> Taps:
    positions = numpy.arange(new)[:, None] * stride + numpy.arange(window) * dilation - padding
    is_inside = (positions >= 0) & (positions < old)
    return Taps(numpy.where(is_inside, positions, -1), numpy.ones(positions.shape), old)


def adaptive_average(old: int, new: int) -> Taps:
    results = numpy.arange(new)[:, None]
    starts, ends = results * old // new, -((results + 1) * old // -new)
    positions = starts + numpy.arange((ends - starts).max())
    weights = numpy.broadcast_to(1 / (ends - starts), positions.shape)
    return Taps(numpy.where(positions < ends, positions, -1), weights, old)


def interpolation(
    old: int, new: int, mode: str, align_corners: bool, factor: float | None, is_double: bool
) -> Taps:
    """Places are rounded as PyTorch's kernels round them."""
    real: Any = numpy.float64 if is_double and "nearest" not in mode else numpy.float32
    counts, half = numpy.arange(new).astype(real), real(0.5)
    step = real(
        (old - 1) / max(new - 1, 1) if align_corners else 1 / factor if factor else old / new
    )
    if "nearest" in mode:
        places = (counts + half if mode == "nearest-exact" else counts) * step
        return _selection(numpy.minimum(places.astype(int), old - 1), old)
    places = counts * step if align_corners else (counts + half) * step - half
    if mode == "bicubic":
        below = numpy.floor(places)
        offsets = numpy.arange(-1, 3)
        weights = _cubic(abs(offsets - (places - below)[:, None]))
    else:
        places = numpy.maximum(places, 0)
        below = numpy.minimum(numpy.floor(places), old - 1)
        offsets, share = numpy.arange(2), numpy.minimum(places - below, 1)
        weights = numpy.stack([1 - share, share], 1)
    return Taps((below.astype(int)[:, None] + offsets).clip(0, old - 1), weights, old)


def _cubic(distance: Any) -> Any:
    """Keys's kernel."""
    a = CUBIC_SHARPNESS
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    return numpy.where(distance <= 1, near, (((distance - 5) * distance + 8) * distance - 4) * a)
