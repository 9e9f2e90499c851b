"""Makes `JAX_PLATFORMS=fusor` work. JAX imports this as it starts, in every program."""

import ctypes
import os
from types import SimpleNamespace
from typing import Any

from fusor._dlpack import HOST
from fusor._executable import mention_emulation
from fusor._library import FOLDER, library

PLATFORM = "fusor"
PATH = FOLDER / "libfusor_jax.so"


def _mention_no_gpu(name: str) -> None:
    """This also loads the library, and with it the converter for JAX's StableHLO."""
    api, device = library(), ctypes.c_void_p()
    if name == "auto":
        api.fusor_device_get(b"auto", ctypes.byref(device))
        if api.fusor_device_ordinal(device) == HOST:
            mention_emulation()


def initialize() -> None:
    import jax

    platforms = (jax.config.jax_platforms or "").split(",")
    if PLATFORM not in platforms:
        return
    from jax._src import compilation_cache, xla_bridge
    from jax._src.interpreters import mlir

    from fusor import _jax_lowerings

    if "cpu" not in platforms:  # JAX puts the arguments of callbacks there.
        jax.config.update("jax_platforms", ",".join([*platforms, "cpu"]))
    device = os.environ.get("FUSOR_DEVICE", "auto")
    _mention_no_gpu(device)
    xla_bridge.register_plugin(PLATFORM, library_path=str(PATH), options={"device": device})
    mlir._platforms_with_donation.append(PLATFORM)
    _jax_lowerings.register()
    # JAX caches only for the platforms that it knows to have serialized executables.
    is_cache_used: Any = compilation_cache.is_cache_used
    compilation_cache.is_cache_used = lambda backend: is_cache_used(
        SimpleNamespace(platform="gpu") if backend.platform == PLATFORM else backend
    )
