"""Turns StableHLO into HLO with jaxlib, which loads when the first such module comes."""

import ctypes
import importlib.util
import re
from ctypes import CFUNCTYPE, POINTER, c_size_t, c_void_p
from typing import Any

from fusor._replies import complain, reply

_LAYOUT = "mhlo.layout_mode"


def _text_of(program: bytes) -> str:
    if not program.startswith(b"ML\xefR"):
        return program.decode()
    from jax._src.interpreters.mlir import make_ir_context
    from jaxlib.mlir.dialects import stablehlo

    with make_ir_context() as context:
        return str(stablehlo.deserialize_portable_artifact(context, program))


def _check_layouts(program: bytes) -> None:
    """HLO has lost these requests, and every array of Fusor's is row-major."""
    if _LAYOUT.encode() not in program:
        return
    for layout in re.findall(rf'{_LAYOUT} = "(\{{[^"]*)"', _text_of(program)):
        rank = len(re.findall(r"\d+", layout))
        if layout != "{" + ",".join(map(str, reversed(range(rank)))) + "}":
            raise NotImplementedError(f"it asks for the layout {layout}, and arrays are row-major")


def _to_hlo(program: bytes) -> bytes:
    from jaxlib._jax import mlir

    _check_layouts(program)
    computation = mlir.mlir_module_to_xla_computation(
        program, use_tuple_args=False, return_tuple=False
    )
    return bytes(computation.as_serialized_hlo_module_proto())


def _convert(address: int, size: int, module: Any, module_size: Any) -> int | None:
    if importlib.util.find_spec("jaxlib") is None:
        return complain("it is StableHLO, which Fusor reads with jaxlib: pip install jax")
    try:
        converted = _to_hlo(ctypes.string_at(address, size))
    except BaseException as error:  # It cannot pass through C.
        return complain(f"cannot convert the StableHLO to HLO: {error}")
    module[0], module_size[0] = reply(converted), len(converted)
    return None


CONVERTER = CFUNCTYPE(c_void_p, c_void_p, c_size_t, POINTER(c_void_p), POINTER(c_size_t))(_convert)
