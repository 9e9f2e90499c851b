"""DLPack for the plugin's arrays. JAX exports only those of the platforms that it knows."""

from typing import Any

import jax
from jax._src.array import ArrayImpl

from fusor import _dlpack
from fusor._shape import DTYPES, Shape


def add_dlpack(platform: str, ordinal: int) -> None:
    usual_device, usual_export = ArrayImpl.__dlpack_device__, ArrayImpl.__dlpack__
    names = {dtype: name for name, dtype in DTYPES.items()}

    def is_ours(array: Any) -> bool:
        return any(device.platform == platform for device in array.devices())

    def device(array: Any) -> Any:
        return _dlpack.device_at(ordinal) if is_ours(array) else usual_device(array)

    def export(array: Any, **options: Any) -> Any:
        """Of a copy, since the array itself could be donated or deleted."""
        if not is_ours(array):
            return usual_export(array, **options)
        if options.get("copy") is False or options.get("dl_device") not in (None, device(array)):
            raise BufferError("the fusor platform exports an array as a copy on its own device")
        place = array.sharding.with_memory_kind("device")
        copy = jax.device_put(array, place, may_alias=False).block_until_ready()
        shape = Shape(names[copy.dtype], copy.shape)
        return _dlpack.export(copy, copy.unsafe_buffer_pointer(), shape, ordinal)

    ArrayImpl.__dlpack_device__, ArrayImpl.__dlpack__ = device, export
