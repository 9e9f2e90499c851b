"""The C API, loaded when it is first used."""

import ctypes
import functools
import json
import os
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy

from fusor._shape import CShape
from fusor._stablehlo import CONVERTER

FOLDER = Path(__file__).parent / "lib"
_CODES = ("bad_input", "unsupported", "out_of_memory", "unavailable", "failed")


class Error(RuntimeError):
    """`code` is "bad_input", "unsupported", "out_of_memory", "unavailable" or "failed"."""

    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.code = code


class CSignature(ctypes.Structure):
    _fields_ = [
        ("argument_count", c_size_t),
        ("arguments", POINTER(CShape)),
        ("result_count", c_size_t),
        ("results", POINTER(CShape)),
        ("donors", POINTER(c_int64)),
        ("scratch_bytes", c_size_t),
        ("own_bytes", c_size_t),
        ("operations", ctypes.c_double),
        ("accessed_bytes", ctypes.c_double),
        ("part_count", c_size_t),
        ("last_parts", POINTER(c_int64)),
        ("first_parts", POINTER(c_int64)),
    ]


# Each parameter is p for a pointer, n for a size, l for an int64_t or i for an int.
_FALLIBLE = {
    "device_get": "pp",
    "allocate": "ppnp",
    "free": "ppp",
    "copy": "ppppn",
    "synchronize": "pp",
    "compile_cancellable": "ppnppp",
    "executable_serialize": "ppp",
    "execute": "ppppp",
    "execute_part": "pnpppp",
    "callback_set": "ppp",
    "converter_set": "p",
    "builder_create": "pp",
    "builder_source": "pp",
    "builder_parameter": "ppp",
    "builder_constant": "pppp",
    "builder_op": "pppnpp",
    "builder_hlo": "pppnppp",
    "builder_shape": "plp",
    "builder_build": "ppnppp",
}
_OTHERS: dict[str, tuple[Any, str]] = {
    "error_code": (c_int, "p"),
    "error_message": (c_char_p, "p"),
    "error_free": (None, "p"),
    "device_ordinal": (c_int, "p"),
    "executable_signature": (POINTER(CSignature), "p"),
    "executable_free": (None, "p"),
    "builder_free": (None, "p"),
    "main": (c_int, "ip"),
}


@functools.cache
def library() -> ctypes.CDLL:
    """Its fallible functions raise Error."""
    loaded = ctypes.CDLL(str(FOLDER / "libfusor.so.1"))
    kinds = {"p": c_void_p, "n": c_size_t, "l": c_int64, "i": c_int}
    fallible = {name: (c_void_p, letters) for name, letters in _FALLIBLE.items()}
    for name, (result, letters) in (_OTHERS | fallible).items():
        function = getattr(loaded, f"fusor_{name}")
        function.restype, function.argtypes = result, [kinds[letter] for letter in letters]
        if name in fallible:
            function.errcheck = _raise_error
    loaded.fusor_converter_set(CONVERTER)
    return loaded


def _raise_error(error: int | None, function: object, arguments: object) -> None:
    if error:
        api = library()
        message, code = api.fusor_error_message(error), api.fusor_error_code(error)
        api.fusor_error_free(error)
        raise Error(message.decode(errors="replace"), _CODES[code - 1])


def to_json(options: dict[str, Any]) -> bytes:
    """Leaves out the options that are None."""

    def plain(value: Any) -> Any:
        if isinstance(value, numpy.generic | numpy.ndarray):
            return value.tolist()
        return os.fspath(value)

    given = {name: value for name, value in options.items() if value is not None}
    return json.dumps(given, default=plain).encode()
