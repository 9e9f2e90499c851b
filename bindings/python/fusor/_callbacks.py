"""Python functions that modules call by name."""

import ctypes
import itertools
import traceback
import weakref
from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, POINTER, c_size_t, c_void_p
from typing import Any

import numpy

from fusor._library import library
from fusor._replies import complain
from fusor._shape import CShape

_numbers = itertools.count(1)


class _Tensor(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("shape", CShape)]

    def view(self) -> Any:
        shape = self.shape.read()
        memory = (ctypes.c_char * shape.nbytes).from_address(self.data)
        return numpy.frombuffer(memory, shape.dtype).reshape(shape.dims)


class Callback:
    """Takes NumPy arrays and returns a sequence of them. Its name is known while it lives."""

    def __init__(self, function: Callable[..., Sequence[Any]]) -> None:
        number = next(_numbers)
        self.function, self.name = function, f"python.{number}"
        _living[number] = self
        set_callback, name = library().fusor_callback_set, self.name.encode()
        set_callback(name, _ENTRY, number)
        weakref.finalize(self, set_callback, name, None, None)


_living: weakref.WeakValueDictionary[int, Callback] = weakref.WeakValueDictionary()


def _fill(results: Sequence[Any], values: Sequence[Any]) -> None:
    if len(values) != len(results):
        raise ValueError(f"it must return {len(results)} array(s); got {len(values)}")
    for i, (result, value) in enumerate(zip(results, values, strict=True)):
        wanted, given = ((x.dtype.name, x.shape) for x in (result, value))
        if wanted != given:
            raise ValueError(f"its result {i} must be {wanted}; got {given}")
        result[...] = value


def _call(number: int, arguments: Any, count: int, results: Any, result_count: int) -> int | None:
    try:
        values = _living[number].function(*(x.view().copy() for x in arguments[:count]))
        _fill([x.view() for x in results[:result_count]], values)
    except BaseException:  # It cannot pass through C.
        return complain(f"a callback failed:\n{traceback.format_exc()}")
    return None


_ENTRY = CFUNCTYPE(c_void_p, c_void_p, POINTER(_Tensor), c_size_t, POINTER(_Tensor), c_size_t)(
    _call
)
