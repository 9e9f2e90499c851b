"""Makes `JAX_PLATFORMS=fusor` work. JAX imports this as it starts, in every program."""

import os

from fusor._library import FOLDER, library

PLATFORM = "fusor"
PATH = FOLDER / "libfusor_jax.so"


def initialize() -> None:
    import jax

    platforms = (jax.config.jax_platforms or "").split(",")
    if PLATFORM not in platforms:
        return
    from jax._src import xla_bridge
    from jax._src.interpreters import mlir

    from fusor import _jax_lowerings

    if "cpu" not in platforms:  # JAX puts the arguments of callbacks there.
        jax.config.update("jax_platforms", ",".join([*platforms, "cpu"]))
    library()  # JAX sends StableHLO, and this sets the converter.
    options = {"device": os.environ.get("FUSOR_DEVICE", "auto")}
    xla_bridge.register_plugin(PLATFORM, library_path=str(PATH), options=options)
    mlir._platforms_with_donation.append(PLATFORM)
    _jax_lowerings.register()
