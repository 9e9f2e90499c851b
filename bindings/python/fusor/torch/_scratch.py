"""Sizes each executable's scratch, so that those that take turns can have one block.

It comes from PyTorch's allocator, so that graphs share it and a CUDA graph can own it. That
allocator keeps a block that is too small for the next executable, which then lies idle.
"""

import weakref

_MOST_EXCESS = 1.5


class Scratch:
    def __init__(self, needed_bytes: int, device_index: int) -> None:
        self._least, self._index = needed_bytes, device_index
        self._taken, self._is_backward = 0, False

    def next_bytes(self, is_backward: bool) -> int:
        size, last = self._least, _last_users.get(self._index)
        # By the end of forward its saved tensors are all there, so this raises no peak.
        if last and is_backward and not last._is_backward:
            last._least = max(last._least, size)
        if last and size < last._taken < _MOST_EXCESS * size:
            size = last._taken
        self._taken, self._is_backward = size, is_backward
        _last_users[self._index] = self
        return size


_last_users: weakref.WeakValueDictionary[int, Scratch] = weakref.WeakValueDictionary()
