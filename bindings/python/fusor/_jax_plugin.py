"""Makes `JAX_PLATFORMS=fusor` work. JAX imports this as it starts, in every program."""

import contextlib
import ctypes
import os
from types import SimpleNamespace
from typing import Any

from fusor._dlpack import HOST
from fusor._executable import mention_emulation
from fusor._library import FOLDER, Error, library

PLATFORM = "fusor"
PATH = FOLDER / "libfusor_jax.so"


def _ordinal_of(name: str) -> int:
    api, device = library(), ctypes.c_void_p()
    api.fusor_device_get(name.encode(), ctypes.byref(device))
    ordinal: int = api.fusor_device_ordinal(device)
    if name == "auto" and ordinal == HOST:
        mention_emulation()
    return ordinal


def initialize() -> None:
    import jax

    platforms = (jax.config.jax_platforms or "").split(",")
    if PLATFORM not in platforms:
        return
    from jax._src import compilation_cache, xla_bridge
    from jax._src.interpreters import mlir

    from fusor import _jax_arrays, _jax_lowerings

    if "cpu" not in platforms:  # JAX puts the arguments of callbacks there.
        jax.config.update("jax_platforms", ",".join([*platforms, "cpu"]))
    device = os.environ.get("FUSOR_DEVICE", "auto")
    library()  # It brings the converter for JAX's StableHLO.
    xla_bridge.register_plugin(PLATFORM, library_path=str(PATH), options={"device": device})
    mlir._platforms_with_donation.append(PLATFORM)
    _jax_lowerings.register()
    # A device that will not open is reported as JAX makes its client.
    with contextlib.suppress(Error):
        _jax_arrays.add_dlpack(PLATFORM, _ordinal_of(device))
    # JAX caches only for the platforms that it knows to have serialized executables.
    is_cache_used: Any = compilation_cache.is_cache_used
    compilation_cache.is_cache_used = lambda backend: is_cache_used(
        SimpleNamespace(platform="gpu") if backend.platform == PLATFORM else backend
    )
