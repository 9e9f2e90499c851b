"""Bytes that a Python function hands back to the C API."""

import ctypes
import threading

_last = threading.local()


def reply(contents: bytes) -> int:
    """The address of a copy, which lasts until the thread's next reply."""
    _last.buffer = ctypes.create_string_buffer(contents)
    return ctypes.addressof(_last.buffer)


def complain(message: str) -> int:
    return reply(message.encode(errors="backslashreplace"))
