"""What only complex numbers have, and Fourier transforms."""

import math
from collections.abc import Sequence

from fusor import Value
from fusor.torch._lowerings.graph import HloGraph, is_complex, lowers, refuse_empty


def _parts(g: HloGraph, z: Value) -> list[Value]:
    return [g.apply("real", z), g.apply("imag", z)]


lowers("_conj _conj_physical")(lambda g, z: g.conjugate(z))
lowers("_neg_view")(lambda g, x: -x)
lowers("complex")(
    lambda g, *parts: g.apply("complex", *(g.expand(x, g.result.dims) for x in parts))
)


@lowers("polar")
def polar(g: HloGraph, size: Value, angle: Value) -> Value:
    size, angle = (g.expand(x, g.result.dims) for x in (size, angle))
    return g.apply("complex", size * g.apply("cosine", angle), size * g.apply("sine", angle))


@lowers("angle")
def angle(g: HloGraph, z: Value) -> Value:
    if is_complex(z.shape.type):
        return g.apply("atan2", *reversed(_parts(g, z)))
    x = g.convert(z, g.result.shape.type)
    return g.where(g.compare("LT", x, 0), math.pi, g.select(g.is_nan(x), x, 0))


@lowers("view_as_real")
def view_as_real(g: HloGraph, z: Value) -> Value:
    columns = [g.reshape(part, [*z.shape.dims, 1]) for part in _parts(g, z)]
    return g.apply("concatenate", *columns, dimensions=[len(z.shape.dims)])


@lowers("view_as_complex")
def view_as_complex(g: HloGraph, x: Value) -> Value:
    return g.apply("complex", *(g.reshape(g.slice(x, -1, i, i + 1), g.result.dims) for i in (0, 1)))


def _transform(
    g: HloGraph, x: Value, dims: Sequence[int], kind: str, lengths: Sequence[int], power: int
) -> Value:
    """It divides by the root of the lengths' product to that power."""
    refuse_empty(x)
    order = [*(d for d in range(len(x.shape.dims)) if d not in dims), *dims]
    x = g.transpose(x, order)
    if kind == "IRFFT":
        x = g.slice(x, -1, 0, lengths[-1] // 2 + 1)
    y = g.untranspose(g.apply("fft", x, fft_type=kind, fft_length=lengths), order)
    factor = math.prod(lengths) ** (kind.startswith("I") - power / 2)
    if factor == 1:
        return y
    return (
        g.apply("complex", *(x * factor for x in _parts(g, y)))
        if is_complex(y.shape.type)
        else y * factor
    )


@lowers("_fft_c2c")
def complex_to_complex(g: HloGraph, z: Value, dims: list[int], power: int, forward: bool) -> Value:
    lengths = [z.shape.dims[d] for d in dims]
    return _transform(g, z, dims, "FFT" if forward else "IFFT", lengths, power) if dims else z


@lowers("_fft_r2c")
def real_to_complex(g: HloGraph, x: Value, dims: list[int], power: int, one_sided: bool) -> Value:
    if not one_sided:
        return complex_to_complex(g, g.convert(x, g.result.shape.type), dims, power, True)
    return _transform(g, x, dims, "RFFT", [x.shape.dims[d] for d in dims], power)


@lowers("_fft_c2r")
def complex_to_real(g: HloGraph, z: Value, dims: list[int], power: int, _: int) -> Value:
    return _transform(g, z, dims, "IRFFT", [g.result.dims[d] for d in dims], power)
