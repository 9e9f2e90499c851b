"""Makes `JAX_PLATFORMS=fusor` work. JAX imports this as it starts, in every program."""

import ctypes
import functools
import os
import re
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_size_t, c_void_p

from fusor._library import FOLDER

PLATFORM = "fusor"
_PATH = FOLDER / "libfusor_jax.so"
_LAYOUT = "mhlo.layout_mode"
_Reply = CFUNCTYPE(None, c_void_p, c_bool, c_char_p, c_size_t)


@functools.cache
def jax_library() -> ctypes.CDLL:
    return ctypes.CDLL(str(_PATH))


def _check_layouts(program: bytes) -> None:
    """HLO has lost these requests, and every array of Fusor's is row-major."""
    if _LAYOUT.encode() not in program:
        return
    from jax._src.interpreters.mlir import make_ir_context
    from jaxlib.mlir.dialects import stablehlo

    with make_ir_context() as context:
        text = str(stablehlo.deserialize_portable_artifact(context, program))
    for layout in re.findall(rf'{_LAYOUT} = "(\{{[^"]*)"', text):
        rank = len(re.findall(r"\d+", layout))
        if layout != "{" + ",".join(map(str, reversed(range(rank)))) + "}":
            raise NotImplementedError(f"it asks for the layout {layout}, and arrays are row-major")


def _convert(address: int, size: int, reply: "ctypes._CFunctionType", context: int) -> None:
    """From StableHLO to HLO."""
    try:
        from jaxlib._jax import mlir

        program = ctypes.string_at(address, size)
        _check_layouts(program)
        computation = mlir.mlir_module_to_xla_computation(
            program, use_tuple_args=False, return_tuple=False
        )
        is_module, answer = True, computation.as_serialized_hlo_module_proto()
    except Exception as error:  # It cannot pass through C.
        is_module, answer = False, f"fusor: cannot convert the program to HLO: {error}".encode()
    reply(context, is_module, answer, len(answer))


_CONVERTER = CFUNCTYPE(None, c_void_p, c_size_t, _Reply, c_void_p)(_convert)


def initialize() -> None:
    import jax

    if PLATFORM not in (jax.config.jax_platforms or "").split(","):
        return
    from jax._src import xla_bridge
    from jax._src.interpreters import mlir

    jax_library().FusorSetConverter(_CONVERTER)
    options = {"device": os.environ.get("FUSOR_DEVICE", "auto")}
    xla_bridge.register_plugin(PLATFORM, library_path=str(_PATH), options=options)
    mlir._platforms_with_donation.append(PLATFORM)
