"""How an executable reads and makes the arrays of each library.

Any DLPack tensor works. NumPy's and PyTorch's take shortcuts, which cost a tenth as much.
"""

import functools
import math
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy

from fusor import _dlpack
from fusor._dlpack import HOST
from fusor._shape import DTYPES, Shape, type_named

ALIGNMENT = 16
# What keeps the memory alive, its address, and the number of its GPU or HOST.
Located = tuple[object, int, int]
Shapes = Sequence[Shape]


def _mismatch(expected: Shape, got: Shape) -> ValueError:
    return ValueError(f"must be {expected}; got {got}")


def _unwritable() -> ValueError:
    return ValueError(f"must be writable, row-major and aligned to {ALIGNMENT} bytes")


class NumpyArrays:
    # Whether an array that is freed stays valid for the work that its stream already has.
    frees_in_order = False

    def locate(self, array: Any, shape: Shape, stream: int, is_result: bool) -> Located:
        if is_result and not isinstance(array, numpy.ndarray):
            raise _unwritable()
        array = numpy.asarray(array)
        if array.shape != shape.dims or type_named_of(array.dtype) != shape.type:
            raise _mismatch(shape, Shape(type_named_of(array.dtype), array.shape))
        address, flags = array.ctypes.data, array.flags
        fits = flags.c_contiguous and array.dtype.isnative and address % ALIGNMENT == 0
        if is_result and not (fits and flags.writeable):
            raise _unwritable()
        if not fits:
            array = numpy.array(array, shape.dtype, order="C")
            address = array.ctypes.data
        return array, address, HOST

    def usual_call(
        self, arguments: Sequence[Any], takes: Shapes, gives: Shapes, ordinal: int
    ) -> tuple[list[Any], list[int]] | None:
        """New results and every address, if the arguments are this library's and need no copy."""
        addresses = []
        for array, (type, dims) in zip(arguments, takes, strict=False):
            if (
                not (
                    ordinal == HOST
                    and array.__class__ is numpy.ndarray
                    and array.dtype is DTYPES[type]
                    and array.shape == dims
                    and array.flags.c_contiguous
                )
                or (address := array.ctypes.data) % ALIGNMENT
            ):
                return None
            addresses.append(address)
        results = [numpy.empty(dims, DTYPES[type]) for type, dims in gives]
        return results, addresses + [result.ctypes.data for result in results]

    def empty(self, shape: Shape, like: Any) -> Any:
        return numpy.empty(shape.dims, DTYPES[shape.type])

    def current_stream(self, ordinal: int) -> int:
        return 0

    def working_on(self, stream: int, ordinal: int) -> AbstractContextManager[Any]:
        """Inside it, the library copies and allocates in that stream's order."""
        return nullcontext()

    def check_mutable(self, array: Any) -> None:
        """For an array of the user's that is about to be overwritten."""

    def note_write(self, array: Any) -> None:
        """Tells the library that it has been."""


@functools.cache
def type_named_of(dtype: numpy.dtype[Any]) -> str:
    return type_named(dtype.name)


class Numbers(NumpyArrays):
    """A Python number takes the parameter's type, if that is of its kind or a wider one."""

    def locate(self, array: Any, shape: Shape, stream: int, is_result: bool) -> Located:
        kind = 2 if isinstance(array, complex) else 1 if isinstance(array, float) else 0
        widest = 2 if shape.type[0] == "c" else 1 if "f" in shape.type else 0
        if kind <= widest and shape.type != "pred":
            array = numpy.array(array, shape.dtype)[()]
        return super().locate(array, shape, stream, is_result)


class TorchTensors(NumpyArrays):
    frees_in_order = True

    def __init__(self) -> None:
        self.torch = sys.modules["torch"]
        self.plain_classes = self.torch.Tensor, self.torch.nn.Parameter
        self.dtypes = {name: getattr(self.torch, each.name, None) for name, each in DTYPES.items()}
        # Inductor's own, which skip the dispatcher and take the current GPU.
        self.allocate_on_host = self.torch._C._dynamo.guards._empty_strided_cpu
        self.allocate_on_gpu = self.torch._C._dynamo.guards._empty_strided_cuda

    def locate(self, array: Any, shape: Shape, stream: int, is_result: bool) -> Located:
        if array.dtype is not self.dtypes[shape.type] or array.shape != shape.dims:
            name = type_named(str(array.dtype).removeprefix("torch."))
            raise _mismatch(shape, Shape(name, tuple(array.shape)))
        if not (array.is_cuda or array.is_cpu):
            raise ValueError(f"must be on the CPU or a CUDA GPU; got {array.device}")
        address = array.data_ptr()
        # A tensor that is known to be zero has no memory.
        is_lazy = array.is_neg() or array.is_conj() or array._is_zerotensor()
        if address % ALIGNMENT or not array.is_contiguous() or is_lazy:
            if is_result:
                raise _unwritable()
            array = array.detach().clone(memory_format=self.torch.contiguous_format)
            address = array.data_ptr()
        return array, address, array.get_device()

    def usual_call(
        self, arguments: Sequence[Any], takes: Shapes, gives: Shapes, ordinal: int
    ) -> tuple[list[Any], list[int]] | None:
        addresses, dtypes = [], self.dtypes
        for tensor, (type, dims) in zip(arguments, takes, strict=False):
            if (
                not (
                    tensor.__class__ in self.plain_classes
                    and tensor.dtype is dtypes[type]
                    and tensor.shape == dims
                    and (tensor.is_cpu if ordinal == HOST else tensor.get_device() == ordinal)
                    and tensor.is_contiguous()
                    and not (tensor.is_neg() or tensor.is_conj())
                )
                or (address := tensor.data_ptr()) % ALIGNMENT
                or not address
            ):
                return None
            addresses.append(address)
        if ordinal != HOST and ordinal != self.torch._C._cuda_getDevice():
            return None
        allocate, results = self.allocate_on_host if ordinal == HOST else self.allocate_on_gpu, []
        for type, dims in gives:
            results.append(result := allocate(dims, _row_major_strides(dims), dtypes[type]))
            addresses.append(result.data_ptr())
        return results, addresses

    def empty(self, shape: Shape, like: Any) -> Any:
        return like.new_empty(shape.dims, dtype=self.dtypes[shape.type])

    def current_stream(self, ordinal: int) -> int:
        stream: int = self.torch._C._cuda_getCurrentRawStream(ordinal)
        return stream

    def working_on(self, stream: int, ordinal: int) -> AbstractContextManager[Any]:
        cuda = self.torch.cuda
        if not cuda.is_initialized():
            return nullcontext()
        wrapped = cuda.ExternalStream(stream, ordinal) if stream else cuda.default_stream(ordinal)
        context: AbstractContextManager[Any] = cuda.stream(wrapped)
        return context

    def check_mutable(self, array: Any) -> None:
        if array.requires_grad and self.torch.is_grad_enabled():
            raise ValueError("requires a gradient, and autograd would not see the write")

    def note_write(self, array: Any) -> None:
        # A backward pass that has saved the old values then raises.
        self.torch.autograd.graph.increment_version(array)


@functools.cache
def _row_major_strides(dims: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(max(size, 1) for size in dims[i + 1 :]) for i in range(len(dims)))


class DlpackTensors(NumpyArrays):
    def locate(self, array: Any, shape: Shape, stream: int, is_result: bool) -> Located:
        view, ordinal = _dlpack.view(array, stream), _dlpack.ordinal_of(array)
        if view.shape != shape:
            raise _mismatch(shape, view.shape)
        if view.is_row_major and view.address % ALIGNMENT == 0:
            return view.capsule, view.address, ordinal
        if is_result or ordinal != HOST:
            raise ValueError(f"must be row-major and aligned to {ALIGNMENT} bytes")
        return super().locate(numpy.from_dlpack(array), shape, stream, is_result)

    def check_mutable(self, array: Any) -> None:
        is_jax = "jax" in sys.modules and isinstance(array, sys.modules["jax"].Array)
        # As TensorFlow's tensors are.
        is_frozen = hasattr(array, "__getitem__") and not hasattr(array, "__setitem__")
        if is_jax or is_frozen or _dlpack.is_read_only(array):
            raise ValueError(f"must be writable, and this {type(array).__name__} is not")

    def empty(self, shape: Shape, like: Any) -> Any:
        if hasattr(like, "__array_namespace__"):
            return like.__array_namespace__().empty(
                shape.dims, dtype=shape.dtype, device=like.device
            )
        if _dlpack.ordinal_of(like) == HOST:
            return super().empty(shape, like)
        raise TypeError(f"cannot make arrays like a {type(like).__name__}; pass them as `out`")


@functools.cache
def library_of(kind: type) -> NumpyArrays:
    if issubclass(kind, numpy.ndarray | numpy.generic):
        return NumpyArrays()
    if issubclass(kind, int | float | complex):
        return Numbers()
    if "torch" in sys.modules and issubclass(kind, sys.modules["torch"].Tensor):
        return TorchTensors()
    if hasattr(kind, "__dlpack__"):
        return DlpackTensors()
    raise TypeError(f"expected a NumPy array, a DLPack tensor or a number; got {kind.__name__}")
