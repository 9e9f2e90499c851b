"""Element types and shapes."""

import ctypes
import math
from typing import Any, NamedTuple

import ml_dtypes
import numpy

_FLOAT8_FORMS = "e3m4 e4m3 e4m3b11fnuz e4m3fn e4m3fnuz e5m2 e5m2fnuz e8m0fnu"
# In the order of fusor_type.
DTYPES: dict[str, numpy.dtype[Any]] = {
    "pred": numpy.dtype(bool),
    **{f"s{bits}": numpy.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": numpy.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    "f16": numpy.dtype("float16"),
    "bf16": numpy.dtype(ml_dtypes.bfloat16),
    "f32": numpy.dtype("float32"),
    "f64": numpy.dtype("float64"),
    **{f"c{bits}": numpy.dtype(f"complex{bits}") for bits in (64, 128)},
    **{f"s{bits}": numpy.dtype(f"int{bits}") for bits in (2, 4)},
    **{f"u{bits}": numpy.dtype(f"uint{bits}") for bits in (2, 4)},
    "f4e2m1fn": numpy.dtype(ml_dtypes.float4_e2m1fn),
    **{f"f8{form}": numpy.dtype(f"float8_{form}") for form in _FLOAT8_FORMS.split()},
}
TYPES = list(DTYPES)
_TYPE_OF_DTYPE = {dtype.name: name for name, dtype in DTYPES.items()}


def type_named(name: str) -> str:
    """HLO's name for NumPy's, or the same name if it has none."""
    return _TYPE_OF_DTYPE.get(name, name)


class Shape(NamedTuple):
    """An element type as HLO names it, such as "f32", and the dimensions."""

    type: str
    dims: tuple[int, ...]

    @property
    def dtype(self) -> numpy.dtype[Any]:
        return DTYPES[self.type]

    @property
    def nbytes(self) -> int:
        return math.prod(self.dims) * self.dtype.itemsize

    def __str__(self) -> str:
        return f"{self.type}[{','.join(map(str, self.dims))}]"


class CShape(ctypes.Structure):
    _fields_ = [
        ("type", ctypes.c_int),
        ("rank", ctypes.c_size_t),
        ("dims", ctypes.POINTER(ctypes.c_int64)),
    ]

    @classmethod
    def of(cls, shape: Shape) -> "CShape":
        if shape.type not in DTYPES:
            raise ValueError(f"a type is one of {', '.join(TYPES)}; got {shape.type!r}")
        dims = (ctypes.c_int64 * len(shape.dims))(*shape.dims)
        if tuple(dims) != tuple(shape.dims):
            raise ValueError(f"{shape} has a dimension that does not fit 64 bits")
        return cls(TYPES.index(shape.type), len(dims), dims)

    def read(self) -> Shape:
        return Shape(TYPES[self.type], tuple(self.dims[: self.rank]))
