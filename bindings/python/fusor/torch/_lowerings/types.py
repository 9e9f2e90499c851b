"""The rules that hold for complex numbers, and for 8-bit floats. The others assume neither."""

from typing import Any

from fusor.torch._lowerings.graph import Unsupported, is_complex

_MOVE = """
    _to_copy _unsafe_index _unsafe_view alias as_strided broadcast_in_dim cat clone
    convert_element_type copy copy_ detach diagonal embedding empty empty_permuted empty_strided
    expand flip gather index index_select lift_fresh_copy new_empty_strided permute repeat rev
    select select_scatter slice slice_scatter squeeze unfold unsqueeze view
"""
_COMPUTE = """
    _conj _conj_physical _fft_c2c _fft_c2r _fft_r2c _linalg_det _linalg_slogdet _linalg_solve_ex
    _unsafe_index_put abs acos acosh add addbmm addmm addmv angle any as_strided_scatter asin asinh
    atanh baddbmm bmm cholesky cholesky_inverse cholesky_solve complex constant_pad_nd cos cosh
    cumprod cumsum diagonal_scatter div eq exp exp2 expm1 fill full full_like geqrf index_put isnan
    linalg_cholesky_ex linalg_householder_product linalg_inv_ex linalg_lu linalg_lu_factor_ex
    linalg_lu_solve linalg_qr linalg_solve_triangular log log10 log1p log2 logical_and logical_not
    logical_or logical_xor lu_unpack masked_scatter masked_scatter_backward mean mm mul ne neg polar
    pow prod put reciprocal reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d
    rsqrt scalar_tensor scatter scatter_add sigmoid sin sinh sqrt sub sum tan tanh triangular_solve
    var var_mean view_as_complex view_as_real where
"""
_FOR_FLOAT8, _FOR_COMPLEX = {*_MOVE.split(), "_scaled_mm"}, set((_MOVE + _COMPUTE).split())


def check_types(op: Any, types: set[str]) -> None:
    name = op.overloadpacket.__name__
    if name not in _FOR_COMPLEX and any(map(is_complex, types)):
        raise Unsupported("it has complex numbers")
    if name not in _FOR_FLOAT8 and any(type.startswith("f8") for type in types):
        raise Unsupported("it computes with 8-bit floats")
