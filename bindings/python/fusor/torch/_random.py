"""Rewrites PyTorch's random ops as functions of a seed, which fuse and which backward repeats."""

import math
from typing import Any, NamedTuple

import torch
from torch._prims_common import is_expandable_to
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils.checkpoint import CheckpointPolicy

from fusor.torch import _own_ops
from fusor.torch._eager import example_layout
from fusor.torch._layout import TYPES
from fusor.torch._nodes import aten
from fusor.torch._seeds import Seeds
from fusor.torch._splice import call_before, named_arguments, replace_results


class Distribution(NamedTuple):
    """As `fusor::random` takes it."""

    name: str
    a: Any = 0
    b: Any = 1
    chances: Node | None = None

    def suits(self, dtype: torch.dtype) -> bool:
        """If not, the op is left to PyTorch, which raises its own error."""
        name, a, b, _ = self
        if not all(isinstance(x, int | float) and math.isfinite(x) for x in (a, b)):
            return False
        if name == "bernoulli":
            return bool(0 <= a <= 1)
        if name == "integers":
            return a < b and all(x in _whole_numbers(dtype) for x in (a, b - 1))
        if not dtype.is_floating_point:
            return False
        is_held = max(abs(a), abs(b), b - a) <= torch.finfo(dtype).max
        return bool(is_held and b >= (0 if name == "normal" else a))


def _whole_numbers(dtype: torch.dtype) -> range:
    if dtype.is_floating_point:
        most = int(2 / torch.finfo(dtype).eps)
        return range(-most, most + 1)
    if dtype == torch.bool:
        return range(2)
    return range(torch.iinfo(dtype).min, torch.iinfo(dtype).max + 1)


def _integers(given: dict[str, Any]) -> Distribution:
    return Distribution("integers", given.get("low", 0), given["high"])


def _normal(given: dict[str, Any]) -> Distribution:
    return Distribution("normal", given.get("mean", 0), given.get("std", 1))


def _uniform(given: dict[str, Any]) -> Distribution:
    return Distribution("uniform", given.get("from", 0), given.get("to", 1))


def _kept(given: dict[str, Any]) -> Distribution | None:
    drops = given["train"] is not False and isinstance(given["p"], int | float) and given["p"] < 1
    return Distribution("bernoulli", 1 - given["p"]) if drops else None


# Each reads the op's arguments by name.
_DISTRIBUTIONS = {
    aten.bernoulli.default: lambda given: Distribution("bernoulli", chances=given["self"]),
    aten.bernoulli.p: lambda given: Distribution("bernoulli", given["p"]),
    aten.bernoulli.Tensor: lambda given: Distribution("bernoulli", chances=given["p"]),
    aten.native_dropout.default: _kept,
    aten.normal.float_float: _normal,
    aten.normal_functional.default: _normal,
    aten.rand.default: _uniform,
    aten.rand_like.default: _uniform,
    aten.randint.default: _integers,
    aten.randint.low: _integers,
    aten.randint_like.default: _integers,
    aten.randint_like.low_dtype: _integers,
    aten.randn.default: _normal,
    aten.randn_like.default: _normal,
    aten.uniform.default: _uniform,
}


def _is_plain(dtype: torch.dtype) -> bool:
    return dtype in TYPES and not TYPES[dtype].startswith(("c", "f8"))


def _is_float_on(x: Any, device: torch.device) -> bool:
    return bool(x.device == device and x.is_floating_point() and _is_plain(x.dtype))


def _sizes(node: Node, given: dict[str, Any]) -> list[Any]:
    if "size" in given:
        return list(given["size"])
    like = node.args[0]
    return [
        size if type(size) is int else call_before(node, aten.sym_size.int, like, d)
        for d, size in enumerate(like.meta["val"].shape)
    ]


def rewrite_random(node: Node, seeds: Seeds) -> None:
    if node.target not in _DISTRIBUTIONS or not seeds.are_wanted:
        return
    given, is_dropout = named_arguments(node), node.target is aten.native_dropout.default
    distribution = _DISTRIBUTIONS[node.target](given)
    drawn = node.meta["val"][1] if is_dropout else node.meta["val"]
    floats = [given["input"]] if is_dropout else [distribution and distribution.chances]
    if not (
        distribution
        and _is_plain(drawn.dtype)
        and distribution.suits(drawn.dtype)
        and (drawn.device, drawn.layout) == (seeds.device, torch.strided)
        and not (given.get("generator") or given.get("pin_memory") or free_unbacked_symbols(drawn))
        and all(_is_float_on(x.meta["val"], seeds.device) for x in floats if x)
        and all(is_expandable_to(x.meta["val"].shape, drawn.shape) for x in floats if x)
    ):
        return
    form = _sizes(node, given), example_layout(drawn).order, drawn.dtype
    numbers = call_before(node, _own_ops.random, *seeds.take(node), *form, *distribution)
    if not distribution.chances:
        numbers.meta["recompute"] = CheckpointPolicy.MUST_RECOMPUTE
    if not is_dropout:
        return replace_results(node, [numbers])
    kept = call_before(node, aten.mul.Tensor, given["input"], numbers)
    replace_results(node, [call_before(node, aten.mul.Tensor, kept, 1 / distribution.a), numbers])
