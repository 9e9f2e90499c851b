"""Fourier transforms and factorizations, against NumPy in double precision."""

import fusor
import fusor.jax
import jax
import jax.numpy as jnp
import numpy
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

pytestmark = pytest.mark.usefixtures("platform")


@pytest.fixture(autouse=True)
def with_doubles():
    with jax.enable_x64():
        yield


def draw(dtype, *dims):
    real, imaginary = numpy.random.default_rng(0).standard_normal((2, *dims))
    return (real + 1j * imaginary if dtype[0] == "c" else real).astype(dtype)


def assert_near(got, want, scale=None):
    """Within a few roundings of the largest element."""
    scale = abs(want).max(initial=0) if scale is None else scale
    assert got.shape == want.shape
    assert_allclose(got, want, rtol=0, atol=30 * numpy.finfo(got.dtype).eps * scale)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def assert_orthonormal(q):
    gram = adjoint(q) @ q
    assert_near(gram, numpy.broadcast_to(numpy.eye(q.shape[-1]), gram.shape))


# One matrix, several factors, a prime factor, and a prime that takes a convolution.
@pytest.mark.parametrize("length", [1, 12, 2048, 2 * 67, 263])
@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_transforms_of_any_length(length, dtype):
    def transforms(fft, z):
        return fft.fft(z), fft.ifft(z), fft.rfft(z.real), fft.irfft(z, length)

    z = draw(dtype, 3, length)
    got = fusor.jax.jit(lambda z: transforms(jnp.fft, z))(z)
    for a, b in zip(got, transforms(numpy.fft, z.astype("c16")), strict=True):
        assert_near(a, b)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_transforms_over_three_dimensions(name):
    z = draw("f4" if name == "rfftn" else "c8", 2, 3, 40, 5)
    got = fusor.jax.jit(lambda z: getattr(jnp.fft, name)(z, axes=(1, 2, 3)))(z)
    assert_near(got, getattr(numpy.fft, name)(z, axes=(1, 2, 3)))


def awkward(dtype, rows, columns):
    """A batch: ordinary, of rank one, zero, huge and tiny."""
    a = draw(dtype, rows, columns)
    extreme = numpy.finfo(dtype).max ** 0.75
    return numpy.stack([a, a[:, :1] * a[:1], 0 * a, a * extreme, a / extreme]).astype(dtype)


SHAPES = [("f4", 9, 6), ("f8", 5, 8), ("c8", 7, 7), ("c16", 6, 4), ("f4", 1, 1)]


@pytest.mark.parametrize(("dtype", "rows", "columns"), SHAPES)
def test_qr(dtype, rows, columns):
    a = awkward(dtype, rows, columns)
    q, r = map(numpy.asarray, fusor.jax.jit(lambda a: jnp.linalg.qr(a, "complete"))(a))
    assert_orthonormal(q)
    assert_near(r[0], numpy.linalg.qr(a[0], "complete").R)
    for got, want in zip(q @ r, a, strict=True):
        assert_near(got, want)


@pytest.mark.parametrize(("dtype", "rows", "columns"), SHAPES)
@pytest.mark.parametrize("is_full", [False, True])
def test_svd(dtype, rows, columns, is_full):
    a, count = awkward(dtype, rows, columns), min(rows, columns)
    u, s, vh = map(numpy.asarray, fusor.jax.jit(lambda a: jnp.linalg.svd(a, is_full))(a))
    assert_orthonormal(u)
    assert_orthonormal(adjoint(vh))
    for i, matrix in enumerate(a):
        assert_near(s[i], scipy.linalg.svdvals(matrix))
        assert_near(u[i, :, :count] * s[i] @ vh[i, :count], matrix)


@pytest.mark.parametrize(("dtype", "size"), [("f4", 9), ("f8", 16), ("c8", 6), ("c16", 5)])
@pytest.mark.parametrize("half", "LU")
def test_eigh_reads_one_half(dtype, size, half):
    a = awkward(dtype, size, size)
    eigh = fusor.jax.jit(lambda a: jnp.linalg.eigh(a, half, symmetrize_input=False))
    values, vectors = map(numpy.asarray, eigh(a))
    assert_orthonormal(vectors)
    strict = numpy.tril(a, -1) if half == "L" else numpy.triu(a, 1)
    whole = strict + adjoint(strict) + a.real * numpy.eye(size, dtype=dtype)
    for i, matrix in enumerate(whole):
        assert_near(values[i], scipy.linalg.eigvalsh(matrix))
        assert_near(vectors[i] * values[i] @ adjoint(vectors[i]), matrix)


def test_a_nan_spoils_only_its_own_matrix():
    a = numpy.stack([numpy.eye(3), numpy.eye(3), numpy.eye(3)])
    a[1, 2, 0], a[2, 0, 0] = numpy.nan, numpy.inf
    for values in fusor.jax.jit(lambda a: (jnp.linalg.eigvalsh(a), jnp.linalg.svdvals(a)))(a):
        assert values[0].tolist() == [1, 1, 1] and numpy.isnan(values[1:]).all()


@pytest.mark.parametrize(("dtype", "rows", "columns"), SHAPES)
def test_the_named_lu_pivots_as_lapack_does(dtype, rows, columns):
    a, b = draw(dtype, rows, columns), fusor.Builder()
    packed, pivots, order = fusor.compile(b.build(*b.op("lu", b.constant(a))))()
    want, wanted_pivots, wanted_order = jax.lax.linalg.lu(a)
    assert_near(packed, want)
    assert (pivots.tolist(), order.tolist()) == (wanted_pivots.tolist(), wanted_order.tolist())


def test_complex_triangles():
    def solve(a, b):
        factor = jnp.linalg.cholesky(a)
        return factor, jax.scipy.linalg.cho_solve((factor, True), b), jnp.linalg.solve(a, b)

    b = draw("c16", 6, 6)
    a = b @ adjoint(b) + 6 * numpy.eye(6)
    factor, *solutions = fusor.jax.jit(solve)(a, b)
    assert_near(factor, numpy.linalg.cholesky(a))
    for x in solutions:
        assert_near(x, numpy.linalg.solve(a, b))


def test_a_module_for_the_cpu_says_how_to_lower_it():
    traced = jax.jit(jnp.linalg.eigvalsh).trace(numpy.eye(2))
    with pytest.raises(fusor.Error, match=r"(?s)lapack_dsyevd.*lowering_platforms=\(.fusor"):
        fusor.compile(traced.lower(lowering_platforms=("cpu",)).as_text())
    ours = fusor.compile(traced.lower(lowering_platforms=("fusor",)).as_text())
    assert ours(numpy.diag([3.0, 2.0])).tolist() == [2, 3]


def test_an_inverse_takes_the_named_factorization(tmp_path):
    a = draw("float64", 2, 9, 9)
    assert_near(
        fusor.jax.jit(jnp.linalg.inv, explain_dir=str(tmp_path))(a) @ a, a * 0 + numpy.eye(9), 30
    )
    assert any(b"fusor.lu" in module.read_bytes() for module in tmp_path.rglob("*.pb"))
