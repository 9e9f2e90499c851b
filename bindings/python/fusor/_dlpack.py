"""Reads where a DLPack tensor lies, and makes one."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy

from fusor._shape import DTYPES, TYPES, Shape

HOST = -1
_LEGACY_DEFAULT_STREAM = 1
_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
_TYPE_PREFIXES = {0: "s", 1: "u", 2: "f", 4: "bf", 5: "c"}
# DLPack numbers its 8-bit floats in the order that Fusor does.
_NAMED_TYPES = dict(enumerate(["pred", *(name for name in TYPES if name.startswith("f8"))], 6))
_VERSIONED, _READ_ONLY = b"dltensor_versioned", 1

_pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("type_code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("dims", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("offset", c_uint64),
    ]


class _Versioned(ctypes.Structure):
    _fields_ = [
        ("version", c_uint64),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
    ]


class View(NamedTuple):
    # The memory lasts as long as this.
    capsule: object
    address: int
    shape: Shape
    is_row_major: bool


def ordinal_of(array: Any) -> int:
    kind, number = array.__dlpack_device__()
    if kind in (_CPU, _PINNED):
        return HOST
    if kind in (_CUDA, _MANAGED):
        return int(number)
    raise ValueError(f"DLPack device type {int(kind)} is neither the CPU nor a CUDA GPU")


def is_read_only(array: Any) -> bool:
    try:
        capsule = array.__dlpack__(max_version=(1, 0))
    except TypeError:  # Before version 1, a producer could not say.
        return False
    if not _is_named(capsule, _VERSIONED):
        return False
    return bool(_Versioned.from_address(_pointer_in(capsule, _VERSIONED)).flags & _READ_ONLY)


def view(array: Any, stream: int) -> View:
    """On a GPU, the producer makes `stream` wait until the array is ready."""
    on_gpu = ordinal_of(array) != HOST
    capsule = array.__dlpack__(stream=(stream or _LEGACY_DEFAULT_STREAM) if on_gpu else None)
    tensor = _Tensor.from_address(_pointer_in(capsule, b"dltensor"))
    dims = tuple(tensor.dims[: tensor.rank])
    prefix = _TYPE_PREFIXES.get(tensor.type_code, "unknown")
    name = _NAMED_TYPES.get(tensor.type_code, f"{prefix}{tensor.bits}")
    is_row_major, expected = True, 1
    for d in reversed(range(tensor.rank if tensor.strides and all(dims) else 0)):
        is_row_major &= dims[d] == 1 or tensor.strides[d] == expected
        expected *= dims[d]
    return View(capsule, (tensor.data or 0) + tensor.offset, Shape(name, dims), is_row_major)


def device_at(ordinal: int) -> tuple[int, int]:
    return (_CPU, 0) if ordinal == HOST else (_CUDA, ordinal)


def export(owner: object, address: int, shape: Shape, ordinal: int) -> object:
    """A capsule that keeps `owner` alive. NumPy makes it, for an array that it never reads."""
    width = DTYPES[shape.type].itemsize
    codes = {name: code for code, name in _NAMED_TYPES.items()}
    codes |= {f"{prefix}{8 * width}": code for code, prefix in _TYPE_PREFIXES.items()}
    if shape.type not in codes:
        raise BufferError(f"DLPack has no {shape.type}")
    interface = {
        "version": 3,
        "data": (address, False),
        "typestr": "<c16" if width == 16 else f"<u{width}",
        "shape": shape.dims,
    }
    array = numpy.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))
    capsule = array.__dlpack__()
    tensor = _Tensor.from_address(_pointer_in(capsule, b"dltensor"))
    tensor.device_type, tensor.device_id = device_at(ordinal)
    tensor.type_code = codes[shape.type]
    return capsule
