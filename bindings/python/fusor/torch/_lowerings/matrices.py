"""Factorizations and solvers, for the small matrices that come in large batches."""

import functools
from typing import Any

import numpy
import torch

from fusor import Shape, Value
from fusor.torch._bounds import Bounds, Requirement
from fusor.torch._eager import outside_tracing
from fusor.torch._lowerings.graph import HloGraph, Unsupported, is_complex, lowers

# The kernels take one step for each column, so cuSOLVER is the faster on larger ones.
_LONGEST_SIDE = 16


def _check(*matrices: Value) -> None:
    if max(matrices[0].shape.dims[-2:]) > _LONGEST_SIDE:
        raise Unsupported(f"its matrix has over {_LONGEST_SIDE} rows or columns")
    if any(x.shape.type not in ("f32", "f64", "c64", "c128") for x in matrices):
        raise Unsupported("eager has no kernel for its type")


def _transposed(g: HloGraph, a: Value) -> Value:
    return g.move(a, -1, -2)


def _adjoint(g: HloGraph, a: Value) -> Value:
    return g.conjugate(_transposed(g, a))


def _side(g: HloGraph, direction: str, dims: tuple[int, ...]) -> Value:
    """Compares each element's row with its column."""
    return g.compare(direction, g.iota(dims, len(dims) - 2), g.iota(dims, len(dims) - 1))


def _identity(g: HloGraph, shape: Shape) -> Value:
    return g.convert(_side(g, "EQ", shape.dims), shape.type)


def _diagonal(g: HloGraph, a: Value) -> Value:
    dims = a.shape.dims
    sums = g.reduce("add", g.select(_side(g, "EQ", dims), a, 0), [len(dims) - 1])
    return g.slice(sums, -1, 0, min(dims[-2:]))


def _corner(g: HloGraph, a: Value, dims: tuple[int, ...]) -> Value:
    """Cut or padded to those rows and columns."""
    return g.pad(a, 0, {d: (0, dims[d] - a.shape.dims[d]) for d in range(len(dims))[-2:]})


def _first_failure(g: HloGraph, fails: Value, op: str, complaint: str, raises: bool) -> Value:
    """LAPACK's `info`: a position from 1 up, or 0."""
    *batch, count = dims = fails.shape.dims
    positions = g.select(fails, g.iota(dims, len(batch), "s32") + 1, count + 1)
    info = g.binary("remainder", g.reduce("minimum", positions, [len(batch)]), count + 1)
    if raises:
        needed = Requirement(
            op, is_catchable=True, complaint=complaint, error=torch.linalg.LinAlgError
        )
        g.require(g.compare("EQ", info, 0), needed)
    return info


def _batched_alike(g: HloGraph, *matrices: Value) -> list[Value]:
    batch = numpy.broadcast_shapes(*(x.shape.dims[:-2] for x in matrices))
    return [g.expand(x, (*batch, *x.shape.dims[-2:])) for x in matrices]


@lowers("linalg_solve_triangular")
def solve_triangular(
    g: HloGraph, a: Value, b: Value, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Value:
    _check(a, b)
    options = {"left_side": left, "lower": not upper, "unit_diagonal": unitriangular}
    return g.apply("triangular-solve", *_batched_alike(g, a, b), **options)


@lowers("triangular_solve")
def solve_on_the_left(
    g: HloGraph, b: Value, a: Value, upper: bool = True, flips: bool = False, unit: bool = False
) -> list[Value]:
    a, b = _batched_alike(g, a, b)
    used = _transposed(g, a) if flips else a
    return [solve_triangular(g, used, b, upper=upper != flips, unitriangular=unit), a]


@lowers("linalg_cholesky_ex")
def cholesky(
    g: HloGraph, a: Value, *, upper: bool = False, check_errors: bool = False
) -> list[Value]:
    """Unrolled, since HLO's op does not say which pivot failed."""
    _check(a)
    if 0 in a.shape.dims:
        return [a, g.like(0, Shape("s32", a.shape.dims[:-2]))]
    a, columns, pivots = _adjoint(g, a) if upper else a, [], []
    for j in range(a.shape.dims[-1]):
        column = g.slice(a, -1, j, j + 1)
        pivots.append(g.apply("real", g.slice(column, -2, j, j + 1)))
        root = g.like(g.apply("sqrt", pivots[j]), column.shape)
        rows = g.iota(column.shape.dims, len(a.shape.dims) - 2)
        column = g.select(g.compare("GT", rows, j), column / root, 0)
        columns.append(g.select(g.compare("EQ", rows, j), root, column))
        a -= g.like(column, a.shape) * g.like(_adjoint(g, column), a.shape)
    last = [len(a.shape.dims) - 1]
    factor = g.apply("concatenate", *columns, dimensions=last)
    pivot = g.reshape(g.apply("concatenate", *pivots, dimensions=last), a.shape.dims[:-1])
    fails = g.apply("not", g.compare("GT", pivot, 0))
    info = _first_failure(g, fails, "cholesky", "the input is not positive-definite", check_errors)
    return [_adjoint(g, factor) if upper else factor, info]


lowers("cholesky")(lambda g, a, upper=False: cholesky(g, a, upper=upper, check_errors=True)[0])


@lowers("cholesky_solve")
def cholesky_solve(g: HloGraph, b: Value, factor: Value, upper: bool = False) -> Value:
    lower = _adjoint(g, factor) if upper else factor
    halfway = solve_triangular(g, lower, b, upper=False)
    return solve_triangular(g, _adjoint(g, lower), halfway, upper=True)


@lowers("cholesky_inverse")
def cholesky_inverse(g: HloGraph, factor: Value, upper: bool = False) -> Value:
    _check(factor)
    is_zero = g.compare("EQ", _diagonal(g, factor), 0)
    _first_failure(g, is_zero, "cholesky_inverse", "the input is singular", True)
    return cholesky_solve(g, _identity(g, factor.shape), factor, upper)


@lowers("linalg_lu_factor_ex")
def lu_factor(
    g: HloGraph, a: Value, *, pivot: bool = True, check_errors: bool = False
) -> list[Value]:
    _check(a)
    if not pivot:
        raise Unsupported("it does not pivot")
    packed, pivots, _ = g.op("lu", a)
    is_zero = g.compare("EQ", _diagonal(g, packed), 0)
    return [
        packed,
        pivots + 1,
        _first_failure(g, is_zero, "lu", "the input is singular", check_errors),
    ]


def _row_order(g: HloGraph, pivots: Value, rows: int) -> Value:
    """For each row of L U, its row in the matrix."""
    dims = (*pivots.shape.dims[:-1], rows)
    order = g.iota(dims, len(dims) - 1, "s32")
    for j in reversed(range(pivots.shape.dims[-1])):
        pivot = g.like(g.slice(pivots, -1, j, j + 1) - 1, order.shape)
        order = g.select(
            g.compare("EQ", order, j), pivot, g.where(g.compare("EQ", order, pivot), j, order)
        )
    return order


def _take_rows(g: HloGraph, x: Value, order: Value) -> Value:
    return g.take(x, -2, g.expand(g.reshape(order, [*order.shape.dims, 1]), x.shape.dims))


def _inverse_order(g: HloGraph, order: Value) -> Value:
    positions: Value = g.hlo("topk", order, k=order.shape.dims[-1], largest=False)[1]
    return positions


@lowers("lu_unpack")
def lu_unpack(
    g: HloGraph, packed: Value, pivots: Value, has_triangles: bool = True, has_pivots: bool = True
) -> list[Value]:
    _check(packed)
    permutation, lower, upper = (g.like(0, each.shape) for each in g.result)
    if has_pivots:
        g.check(pivots - 1, Bounds("lu_unpack", packed.shape.dims[-2]))
        order = _row_order(g, pivots, packed.shape.dims[-2])
        permutation = _transposed(g, _take_rows(g, _identity(g, permutation.shape), order))
    if has_triangles:
        below, above = (_corner(g, packed, each.shape.dims) for each in (lower, upper))
        lower = g.select(_side(g, "GT", lower.shape.dims), below, _identity(g, lower.shape))
        upper = g.select(_side(g, "LE", upper.shape.dims), above, upper)
    return [permutation, lower, upper]


@lowers("linalg_lu")
def lu(g: HloGraph, a: Value, **options: Any) -> list[Value]:
    packed, pivots, *_ = lu_factor(g, a, **options)
    return lu_unpack(g, packed, pivots)


@lowers("linalg_lu_solve")
def lu_solve(
    g: HloGraph, packed: Value, pivots: Value, b: Value, *, left: bool = True, adjoint: bool = False
) -> Value:
    _check(packed, b)
    if not left:
        return _adjoint(g, lu_solve(g, packed, pivots, _adjoint(g, b), adjoint=not adjoint))
    g.check(pivots - 1, Bounds("lu_solve", packed.shape.dims[-2]))
    packed, b = _batched_alike(g, packed, b)
    order = _row_order(g, pivots, packed.shape.dims[-2])
    if not adjoint:
        b = solve_triangular(g, packed, _take_rows(g, b, order), upper=False, unitriangular=True)
        return solve_triangular(g, packed, b, upper=True)
    b = solve_triangular(g, _adjoint(g, packed), b, upper=False)
    b = solve_triangular(g, _adjoint(g, packed), b, upper=True, unitriangular=True)
    return _take_rows(g, b, _inverse_order(g, order))


@lowers("linalg_inv_ex")
def inverse(g: HloGraph, a: Value, **options: bool) -> list[Value]:
    packed, pivots, info = lu_factor(g, a, **options)
    return [lu_solve(g, packed, pivots, _identity(g, a.shape)), info]


@functools.cache
def _factors_the_transpose(name: str) -> bool:
    """Eager may do that for a contiguous real matrix, and its gradient then expects it."""
    with outside_tracing():
        a = torch.tensor([[4.0, 1], [2, 3]], device="cpu")
        *_, packed = (
            x for x in getattr(torch.ops.aten, name)(*[a] * (1 + ("solve" in name))) if x.dim() == 2
        )
        return bool(packed[0, 1] == 2)


def _factor_as_eager(g: HloGraph, name: str, a: Value, **options: bool) -> tuple[bool, list[Value]]:
    layout = g.layouts[0]
    is_contiguous = layout.agrees_with(layout.in_order(range(len(layout.dims))).strides)
    flips = is_contiguous and not is_complex(a.shape.type) and _factors_the_transpose(name)
    return flips, lu_factor(g, _transposed(g, a) if flips else a, **options)


@lowers("_linalg_solve_ex")
def solve(g: HloGraph, a: Value, b: Value, *, left: bool = True, **options: bool) -> list[Value]:
    flips, (packed, pivots, info) = _factor_as_eager(g, "_linalg_solve_ex", a, **options)
    if len(b.shape.dims) == 1 or b.shape.dims == a.shape.dims[:-1]:
        b = g.reshape(b, [*b.shape.dims, 1])
    x = lu_solve(g, packed, pivots, b, left=left, adjoint=flips)
    return [g.reshape(x, g.result[0].dims), packed, pivots, info]


def _signed_diagonal(g: HloGraph, packed: Value, pivots: Value) -> Value:
    """Each swap of rows flips a sign."""
    diagonal = _diagonal(g, packed)
    stays = g.compare("EQ", pivots, g.iota(pivots.shape.dims, len(pivots.shape.dims) - 1) + 1)
    return g.select(stays, diagonal, -diagonal)


@lowers("_linalg_det")
def determinant(g: HloGraph, a: Value) -> list[Value]:
    _, (packed, pivots, _) = _factor_as_eager(g, "_linalg_det", a)
    factors = _signed_diagonal(g, packed, pivots)
    return [g.reduce("multiply", factors, [len(a.shape.dims) - 2]), packed, pivots]


@lowers("_linalg_slogdet")
def sign_and_log_determinant(g: HloGraph, a: Value) -> list[Value]:
    _, (packed, pivots, _) = _factor_as_eager(g, "_linalg_slogdet", a)
    factors, last = _signed_diagonal(g, packed, pivots), [len(a.shape.dims) - 2]
    size = g.reduce("add", g.apply("log", g.apply("abs", factors)), last)
    return [g.reduce("multiply", g.apply("sign", factors), last), size, packed, pivots]


@lowers("geqrf")
def reflections(g: HloGraph, a: Value) -> Any:
    _check(a)
    return g.op("qr", a)


@lowers("linalg_householder_product")
def householder_product(g: HloGraph, packed: Value, taus: Value) -> Any:
    _check(packed)
    return g.op("householder_product", packed, taus)


@lowers("linalg_qr")
def qr(g: HloGraph, a: Value, mode: str = "reduced") -> list[Value]:
    packed, taus = reflections(g, a)
    q, r = g.result
    r = g.select(_side(g, "LE", r.dims), _corner(g, packed, r.dims), 0)
    if mode == "r":
        return [g.like(0, q.shape), r]
    return [householder_product(g, _corner(g, packed, q.dims), taus), r]
