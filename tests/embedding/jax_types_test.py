"""Complex numbers and packed types, against NumPy, ml_dtypes and XLA."""

import fusor
import fusor.jax
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy
import pytest
from fusor._shape import DTYPES
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.usefixtures("platform")
FLOATS = [dtype for name, dtype in DTYPES.items() if name[:2] in ("f4", "f8")]


def run(function, x):
    """Outside XLA's CPU threads, which flush subnormals to zero."""
    return fusor.compile(jax.jit(function).lower(x).as_text())(x)


def draw(*dims, seed=0):
    return (
        numpy.random.default_rng(seed).standard_normal((*dims, 2)).astype("f4").view("c8")[..., 0]
    )


def rotate(z):
    return z * (0.6 + 0.8j)


INDICES = numpy.array([3, 0, 3, 1])
PROGRAMS = {
    "products": lambda z: (z @ z.T, z.real @ z.conj().T, jnp.einsum("ij,ij->i", z, z)),
    "a convolution": lambda z: lax.conv(z[None], z[None, :, :3], (1,), "SAME"),
    "folds": lambda z: (z.sum(0), z.prod(1), z.max(), z.var(1), jnp.linalg.norm(z)),
    "running folds": lambda z: (z.cumsum(1), z.cumprod(0)),
    "movement": lambda z: (jnp.pad(z.T[::-1], 1, constant_values=2j), jnp.tile(z, 2), z[:0]),
    "lookups": lambda z: (z[INDICES], lax.dynamic_update_slice(z, z[:1], (z.real.argmax(), 0))),
    "scatters": lambda z: (z.at[INDICES].add(z[:4]), z.at[INDICES[1:]].set(1j)),
    "sorts": lambda z: (jnp.sort(z.round(), 1), lax.sort_key_val(z.imag, z)),
    "a loop": lambda z: lax.scan(lambda h, x: (rotate(h) + x, h), z[0], z),
    "branches": lambda z: lax.cond(z.sum().real > 0, rotate, jnp.conj, z),
    "a checkpoint": lambda z: jax.grad(lambda w: abs(jax.checkpoint(jnp.exp)(w)).sum())(z),
    "conversions": lambda z: (z.astype(bool), z == z[0], jnp.arange(3, dtype="c8"), jnp.angle(z)),
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_complex_programs_match_xla(program):
    got, want = (jit(PROGRAMS[program])(draw(5, 7)) for jit in (fusor.jax.jit, jax.jit))
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert a.dtype == b.dtype
        assert_allclose(a, b, rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize("name", ["abs", "sqrt", "log", "exp", "tanh", "reciprocal", "expm1"])
def test_complex_functions_hold_from_tiny_to_huge(name):
    sizes = numpy.float32([0, 1e-30, 1e-6, 0.7, 1, 30, *([] if "exp" in name else [1e30, 3e38])])
    parts = numpy.concatenate([sizes, -sizes])
    z = numpy.stack(numpy.meshgrid(parts, parts), -1).view("c8").ravel()
    z = z[(z.imag != 0) | (z.real > 0)]  # JAX expands some of them with no regard for -0.
    with numpy.errstate(all="ignore"):
        want = getattr(numpy, name)(z.astype("c16"))
        z, want = (x[(abs(want) < 3e38) & (abs(want) > 1e-37)] for x in (z, want))
    assert_allclose(fusor.jax.jit(getattr(jnp, name))(z), want, rtol=1e-6)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_packed_floats_convert_as_in_ml_dtypes(dtype):
    codes = numpy.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype="u1").view(dtype)
    values = codes.astype("f4")
    assert_array_equal(run(lambda x: x.astype("f4"), codes), values)
    ordered = numpy.sort(values[numpy.isfinite(values)])
    with numpy.errstate(all="ignore"):
        ties = ordered[:-1] / 2 + ordered[1:] / 2
        ties = ties[abs(ties) > 2e-38]
        near = [numpy.nextafter(ties, numpy.float32(side)) for side in (-numpy.inf, numpy.inf)]
        beyond = ordered[-1] * numpy.float32([1.01, 1.06, 1.1, 1.2, 1.9, -1.9, numpy.inf])
        x = numpy.concatenate([ordered, ties, *near, beyond, numpy.float32([-0.0, -1e-30])])
        got = run(lambda x: x.astype(dtype), x).astype("f4")
        want = x.astype(dtype).astype("f4")
    assert_array_equal(got, want)
    assert_array_equal(numpy.signbit(got[got == 0]), numpy.signbit(want[got == 0]))


def test_an_fp8_product_sums_in_f32():
    a, b = (draw(40, 64, seed=i).real.astype(jnp.float8_e4m3fn) for i in range(2))
    got = fusor.jax.jit(lambda a, b: jnp.dot(a, b.T, preferred_element_type="f4"))(a, b)
    assert_allclose(got, a.astype("f8") @ b.astype("f8").T, atol=1e-5)


def test_weights_of_four_bits_are_unpacked_from_bytes():
    def dequantize(packed):
        return lax.bitcast_convert_type(packed, jnp.int4).astype("f4") * 0.5

    got = fusor.jax.jit(dequantize)(numpy.uint8([0x21, 0x8F]))
    assert got.tolist() == [[0.5, 1], [-0.5, -4]]


@pytest.mark.parametrize("dtype", [jnp.int4, jnp.uint2, jnp.float4_e2m1fn])
def test_the_decorator_takes_elements_of_under_a_byte(dtype):
    x = numpy.array([1, 0, 3, 2, 1]).astype(dtype)
    got = fusor.jax.jit(jnp.flip)(x)
    assert got.dtype == dtype and got.tolist() == [1, 2, 3, 0, 1]


def test_a_reducer_may_branch():
    def larger(a, b):
        return lax.cond(a > b, lambda: a, lambda: lax.switch(0 * b.astype(int), [lambda: b] * 2))

    x = draw(3, 50).real
    assert_array_equal(fusor.jax.jit(lambda x: lax.reduce(x, -jnp.inf, larger, [1]))(x), x.max(1))
