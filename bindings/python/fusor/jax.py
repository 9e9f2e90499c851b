"""Runs one function of a JAX program through Fusor."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from fusor._executable import check_options
from fusor._jax_call import fuse, varying_alike
from fusor._library import to_json

__all__ = ["jit"]

_OF_JAX_JIT = ("donate_argnames", "donate_argnums", "in_shardings", "out_shardings")


def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    static_argnums: int | Sequence[int] | None = None,
    static_argnames: str | Sequence[str] | None = None,
    **options: Any,
) -> Any:
    """Like `jax.jit`, but Fusor compiles the function. It works under JAX's transformations.

    The options are `jax.jit`'s for donation and shardings, and those of `fusor.compile`.
    """
    for_jax = {name: options.pop(name) for name in _OF_JAX_JIT if name in options}
    for_jax |= {"static_argnums": static_argnums, "static_argnames": static_argnames}
    check_options(options)
    if function is None:
        return functools.partial(jit, **for_jax, **options)
    json = to_json(options)

    @functools.wraps(function)
    def through_fusor(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = varying_alike((args, kwargs))
        # What is not static has become tracers, so the function can simply close over them.
        return fuse(lambda: function(*args, **kwargs), json)

    return jax.jit(through_fusor, **for_jax)
