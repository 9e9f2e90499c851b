"""Compiling modules and calling them."""

import contextlib
import ctypes
import functools
import logging
import os
import struct
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Literal

from fusor._arrays import Located, library_of
from fusor._dlpack import HOST
from fusor._library import Error, library, to_json
from fusor._shape import Shape


def _call_interruptibly(work: Callable[[], None], cancelled: c_int) -> None:
    """Python sees Ctrl-C only on its main thread, and not while that is in C."""
    main = threading.main_thread()
    if threading.current_thread() is not main or not main.is_alive():
        return work()
    helper = ThreadPoolExecutor(1, "fusor")
    try:
        helper.submit(work).result()
    except BaseException:
        cancelled.value = 1
        helper.shutdown(wait=False)
        raise
    helper.shutdown()


class Executable:
    """A compiled module on one device. `compile` and `load` make it. Any thread may call it."""

    def __init__(self, module: bytes, device: str, options: dict[str, Any]) -> None:
        self._api, self._device, self._handle = library(), c_void_p(), c_void_p()
        self._api.fusor_device_get(device.encode(), byref(self._device))
        # At exit the driver may be gone already.
        finalizer: Any = weakref.finalize(self, self._api.fusor_executable_free, self._handle)
        finalizer.atexit = False
        json, cancelled = to_json(options), c_int()
        _call_interruptibly(
            lambda: self._api.fusor_compile_cancellable(
                self._device, module, len(module), json, byref(cancelled), byref(self._handle)
            ),
            cancelled,
        )
        signature = self._api.fusor_executable_signature(self._handle).contents
        self._ordinal: int = self._api.fusor_device_ordinal(self._device)
        self._scratch_bytes: int = signature.scratch_bytes
        self._own_bytes: int = signature.own_bytes
        self.device = "host" if self._ordinal == HOST else f"cuda:{self._ordinal}"
        self.arguments: tuple[Shape, ...] = tuple(
            shape.read() for shape in signature.arguments[: signature.argument_count]
        )
        self.results: tuple[Shape, ...] = tuple(
            shape.read() for shape in signature.results[: signature.result_count]
        )
        self._donors: list[int] = signature.donors[: signature.result_count]
        self._part_count: int = signature.part_count
        self._last_parts: list[int] = signature.last_parts[: signature.argument_count]
        self._first_parts: list[int] = signature.first_parts[: signature.result_count]
        self._shapes = self.arguments + self.results
        self._pack_arguments = struct.Struct(f"{len(self.arguments)}P").pack
        self._pack_results = struct.Struct(f"{len(self.results)}P").pack

    def __call__(self, *arguments: Any, out: Any = None, stream: int | None = None) -> Any:
        """Returns the result, or a tuple of several, in the library of the first array.

        `out` is where to put them instead. `stream` is a cudaStream_t; see docs/python.md.
        """
        count = len(arguments)
        if count != len(self.arguments):
            raise TypeError(f"{self!r} takes {len(self.arguments)} argument(s); got {count}")
        if count and out is None and stream is None:
            arrays, ordinal = library_of(arguments[0].__class__), self._ordinal
            if usual := arrays.usual_call(arguments, self.arguments, self.results, ordinal):
                results, addresses = usual
                self._enqueue(addresses, 0 if ordinal == HOST else arrays.current_stream(ordinal))
                return results[0] if len(results) == 1 else tuple(results)
        return self._call_with_care(arguments, out, stream)

    def _call_with_care(self, arguments: Sequence[Any], out: Any, stream: int | None) -> Any:
        given = None if out is None else list(out) if isinstance(out, tuple | list) else [out]
        if given is not None and len(given) != len(self.results):
            raise TypeError(f"`out` must have {len(self.results)} array(s); got {len(given)}")
        libraries = {library_of(array.__class__) for array in (*arguments, *(given or ()))}
        with contextlib.ExitStack() as context:
            if stream is not None and self._ordinal != HOST:
                for arrays in libraries:
                    context.enter_context(arrays.working_on(stream, self._ordinal))
            results = self._run(arguments, given, stream)
        for array in given or ():
            library_of(array.__class__).note_write(array)
        return results[0] if len(results) == 1 else tuple(results)

    def _run(
        self, arguments: Sequence[Any], out: list[Any] | None, stream: int | None
    ) -> list[Any]:
        like: Any = next(
            (each for each in arguments if not isinstance(each, int | float | complex)), 0
        )
        lead = library_of(like.__class__)
        results = [lead.empty(shape, like) for shape in self.results] if out is None else out
        on_gpu = self._ordinal != HOST
        queue = (
            stream if stream is not None else lead.current_stream(self._ordinal) if on_gpu else 0
        )
        places, is_staged, waits = [], False, False
        for i, array in enumerate((*arguments, *results)):
            arrays, is_result = library_of(array.__class__), i >= len(arguments)
            try:
                if is_result and out is not None:
                    arrays.check_mutable(array)
                place = arrays.locate(array, self._shapes[i], queue, is_result)
            except ValueError as error:
                raise ValueError(f"{self._name(i)} {error}") from None
            places.append(place)
            is_staged |= place[2] != self._ordinal
            waits |= not arrays.frees_in_order and stream is None
        if out is not None:
            self._check_overlaps(places)

        if is_staged:
            self._run_staged(places, queue)
        else:
            self._enqueue([place[1] for place in places], queue)
            if waits and on_gpu:
                self._api.fusor_synchronize(self._device, queue)
        return results

    def serialize(self) -> bytes:
        """What `fusor compile -o` writes. `compile` and `load` take it without compiling."""
        address, size = c_void_p(), c_size_t()
        self._api.fusor_executable_serialize(self._handle, byref(address), byref(size))
        return ctypes.string_at(address, size.value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Executable, (self.serialize(), self.device, {})

    def __repr__(self) -> str:
        arguments, results = (", ".join(map(str, side)) for side in (self.arguments, self.results))
        return f"<fusor.Executable ({arguments}) -> ({results}) on {self.device}>"

    def _name(self, i: int) -> str:
        return f"argument {i}" if i < len(self.arguments) else f"result {i - len(self.arguments)}"

    def _enqueue(
        self, addresses: Sequence[int], stream: int, scratch: int = 0, part: int | None = None
    ) -> None:
        """Takes the arguments' addresses and then the results'."""
        count = len(self.arguments)
        arguments = self._pack_arguments(*addresses[:count])
        results = self._pack_results(*addresses[count:])
        if part is None:
            self._api.fusor_execute(self._handle, stream, arguments, results, scratch)
        else:
            self._api.fusor_execute_part(self._handle, part, stream, arguments, results, scratch)

    def _check_overlaps(self, places: Sequence[Located]) -> None:
        spans = [
            (at, at + shape.nbytes) for (_, at, _), shape in zip(places, self._shapes, strict=True)
        ]
        for i, donor in enumerate(self._donors, len(self.arguments)):
            for j, (start, end) in enumerate(spans[:i]):
                is_donated = j == donor and spans[j] == spans[i]
                if max(start, spans[i][0]) < min(end, spans[i][1]) and not is_donated:
                    raise ValueError(f"{self._name(i)} overlaps {self._name(j)}")

    def _run_staged(self, places: Sequence[Located], stream: int) -> None:
        """Copies the host's arrays to the GPU and back."""
        api, device = self._api, self._device
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(api.fusor_synchronize, device, stream)
            addresses, downloads = [], []
            for i, ((_, address, ordinal), shape) in enumerate(
                zip(places, self._shapes, strict=True)
            ):
                if ordinal not in (HOST, self._ordinal):
                    raise ValueError(
                        f"{self._name(i)} is on cuda:{ordinal}, and the executable on {self.device}"
                    )
                memory = c_void_p(address)
                if ordinal == HOST:
                    api.fusor_allocate(device, stream, shape.nbytes, byref(memory))
                    cleanup.callback(api.fusor_free, device, stream, memory)
                    if i < len(self.arguments):
                        api.fusor_copy(device, stream, memory, address, shape.nbytes)
                    else:
                        downloads.append((address, memory, shape.nbytes))
                addresses.append(memory.value or 0)
            self._enqueue(addresses, stream)
            for download in downloads:
                api.fusor_copy(device, stream, *download)


@functools.cache
def mention_emulation() -> None:
    """For those who did not ask for the host device."""
    logging.getLogger("fusor").warning(
        "fusor: running on the CPU, which emulates a GPU and is slow"
    )


def compile(
    module: bytes | str,
    device: str = "auto",
    *,
    dnn: Literal["auto", "cudnn", "generated"] | None = None,
    tf32: bool | None = None,
    autotune: int | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    explain_dir: str | os.PathLike[str] | None = None,
) -> Executable:
    """Compiles HLO text, an HLO proto, StableHLO or a serialized executable.

    `device` is "cuda", "cuda:N", "host", or "auto" for the first GPU if there is one. The options
    are in docs/python.md.
    """
    if not isinstance(module, bytes | bytearray | memoryview | str):
        raise TypeError(f"a module is bytes or HLO text; got {type(module).__name__}")
    contents = module.encode() if isinstance(module, str) else bytes(module)
    options = {"dnn": dnn, "tf32": tf32, "autotune": autotune, "cache_dir": cache_dir}
    executable = Executable(contents, device, options | {"explain_dir": explain_dir})
    if device == "auto" and executable.device == "host":
        mention_emulation()
    return executable


def load(path: str | os.PathLike[str], device: str = "auto", **options: Any) -> Executable:
    """`compile` for a file."""
    try:
        return compile(Path(path).read_bytes(), device, **options)
    except Error as error:
        raise Error(str(error).replace("the module:", f"{path}:", 1), error.code) from None


def check_options(options: dict[str, Any]) -> None:
    """For those who will call `compile` later, with a device of their own."""
    known = compile.__kwdefaults__ or {}
    if unknown := options.keys() - known.keys():
        raise TypeError(f"Fusor has no option {min(unknown)!r}, only {', '.join(known)}")
