"""Asks eager PyTorch what tracing does not know, by running one op on made-up tensors."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._dispatch.python import no_python_dispatcher
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map

from fusor.torch._layout import Layout

SYMBOLIC = torch.SymInt | torch.SymFloat | torch.SymBool


@contextlib.contextmanager
def outside_tracing() -> Iterator[None]:
    with _disable_current_modes(), no_python_dispatcher(), torch.no_grad():
        yield


def example(number: Any) -> Any:
    """What a symbolic number was when it was traced, or None if that depends on data."""
    return number.node.hint if isinstance(number, SYMBOLIC) else number


def example_layout(x: Any) -> Layout:
    return Layout(x.dtype, tuple(map(example, x.shape)), tuple(map(example, x.stride())), x.device)


def _made_up(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        value = example_layout(value)
    return value.zeros() if isinstance(value, Layout) else example(value)


def run_on_zeros(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Each traced tensor or layout becomes zeros with its strides, on its device."""
    with outside_tracing():
        args, kwargs = tree_map(_made_up, (tuple(args), dict(kwargs)))
        return function(*args, **kwargs)


def _holds(dtype: torch.dtype, number: float) -> bool:
    if dtype.is_floating_point or dtype.is_complex:
        return not math.isfinite(number) or abs(number) <= torch.finfo(dtype).max
    return dtype == torch.bool or bool(torch.iinfo(dtype).min <= number <= torch.iinfo(dtype).max)


def check_scalars(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """Raises if eager refuses a scalar that overflows. That depends on the op and the device."""
    parameters = op._schema.arguments
    given = dict(zip((each.name for each in parameters), args, strict=False)) | kwargs
    scalars = [example(given.get(each.name)) for each in parameters if "number" in str(each.type)]
    dtypes = [getattr(each, "dtype", each) for each in tree_leaves(given)]
    if torch.Tag.nondeterministic_seeded in op.tags or all(
        _holds(dtype, scalar)
        for scalar in scalars
        if isinstance(scalar, int | float)
        for dtype in dtypes
        if isinstance(dtype, torch.dtype)
    ):
        return
    try:
        run_on_zeros(op, args, kwargs)
    except (RuntimeError, TypeError, IndexError) as error:
        if "overflow" in str(error):
            raise
