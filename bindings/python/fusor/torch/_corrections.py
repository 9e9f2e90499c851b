"""Calls in Dynamo's graph that PyTorch traces unlike eager, before any decomposition sees them."""

import contextlib
import functools
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols, statically_known_true
from torch.utils._pytree import tree_leaves

from fusor.torch._bounds import checked_index
from fusor.torch._calls import graphs_in, name_of, nodes_in
from fusor.torch._eager import example_layout, run_on_zeros
from fusor.torch._flex import plain_attention_for
from fusor.torch._resize import interpolate
from fusor.torch._running_product import RunningProduct

Function = Callable[..., Any]


def _is_ordinary(x: Any) -> bool:
    """Not a subclass, not under a transform such as vmap, and of a known size."""
    is_strided = type(x) is FunctionalTensor and x.layout == torch.strided
    return is_strided and not free_unbacked_symbols(x)


def _with_eager_strides(function: Function, *args: Any, **kwargs: Any) -> Any:
    y = function(*args, **kwargs)
    tensors = [x for x in (y, *tree_leaves((args, kwargs))) if isinstance(x, torch.Tensor)]
    if not isinstance(y, torch.Tensor) or not all(map(_is_ordinary, tensors)):
        return y
    if all(example_layout(x).is_row_major for x in tensors):
        return y
    try:
        wanted = example_layout(run_on_zeros(function, args, kwargs))
    except RuntimeError:
        return y  # There is no room to try, or it divides integers.
    if wanted.agrees_with(example_layout(y).strides):
        return y
    return torch.empty_permuted(y.shape, wanted.order, dtype=y.dtype, device=y.device).copy_(y)


def _keeping_strides(function: Function, x: Any, *args: Any, **kwargs: Any) -> Any:
    """Tracing would give `x` the strides of the op's functional form."""
    if not _is_ordinary(x) or example_layout(x).is_row_major:
        return function(x, *args, **kwargs)
    return x.copy_(function(x.clone(), *args, **kwargs))


def _one_hot(function: Function, tensor: Any, num_classes: int = -1) -> Any:
    if type(tensor) is FunctionalTensor and num_classes != -1:
        tensor = checked_index(tensor, "one_hot", num_classes, False)
    return function(tensor, num_classes)


def _fill_diagonal(_: Function, x: Any, fill_value: Any, wrap: bool = False) -> Any:
    """PyTorch's would keep the storage offset that it was traced with."""
    counts = [torch.arange(size, device=x.device) for size in x.shape]
    rows, *others = torch.meshgrid(counts, indexing="ij")
    rows = rows % (x.shape[1] + 1) if wrap else rows
    on_diagonal = functools.reduce(operator.and_, [rows == other for other in others])
    return x.copy_(x.masked_fill(on_diagonal, fill_value))


def _in_turn(function: Function, *args: Any, **kwargs: Any) -> Any:
    """Tracing would let no write of a `_foreach` op see an earlier one."""
    lists = [each for each in args if isinstance(each, list | tuple)]
    owners: dict[int, int] = {}
    bases = [
        (i, x if x._base is None else x._base)
        for each in lists
        for i, x in enumerate(each)
        if isinstance(x, torch.Tensor)
    ]
    written = {id(base) for _, base in bases[: len(lists[0])]} if lists else set()
    is_shared = any(owners.setdefault(id(x), i) != i for i, x in bases if id(x) in written)
    if not is_shared or len(set(map(len, lists))) > 1:
        return function(*args, **kwargs)
    for i in range(len(lists[0])):
        function(*([x[i]] if isinstance(x, list | tuple) else x for x in args), **kwargs)
    return args[0]


def _raising(unchecked: Function) -> Function:
    """Tracing drops the check that follows a factorization."""

    def factor(_: Function, *args: Any, **kwargs: Any) -> Any:
        args = (*args, kwargs.pop("input")) if "input" in kwargs else args
        return unchecked(*args, **kwargs, check_errors=True)[0]

    return factor


def _pooling_globally(function: Function, *args: Any, **kwargs: Any) -> Any:
    """PyTorch's would keep channels last by `as_strided`, which cannot be padded."""
    y, x = function(*args, **kwargs), args[0] if args else kwargs["input"]
    if not _is_ordinary(x) or not example_layout(x).is_channels_last or x.dim() != 4:
        return y
    is_global = all(statically_known_true(size == 1) for size in y.shape[2:])
    return x.movedim(1, 3).mean((1, 2), keepdim=True).movedim(3, 1) if is_global else y


def _running_product(function: Function, *args: Any, **kwargs: Any) -> Any:
    named = dict(zip(("input", "dim"), args, strict=False)) | kwargs
    x, dim = named.get("input", ()), named.get("dim", named.get("axis"))
    is_trained = _is_ordinary(x) and x.requires_grad and x.dim() > 0 and x.is_floating_point()
    if (
        not is_trained
        or torch._C._are_functorch_transforms_active()
        or "mask" in named  # torch.masked has a function of this name too.
        or not (named.get("dtype") or x.dtype).is_floating_point
        or statically_known_true(x.shape[dim] == 1)
    ):
        return function(*args, **kwargs)
    try:
        return RunningProduct.apply(x, dim, lambda: function(*args, **kwargs))
    except NotImplementedError:  # It has a tangent of forward mode.
        return function(*args, **kwargs)


def _resizing(**implied: Any) -> Function:
    def resize(function: Function, *args: Any, **kwargs: Any) -> Any:
        if _is_ordinary(args[0] if args else kwargs["input"]):
            return interpolate(*args, **kwargs | implied)
        return function(*args, **kwargs)

    return resize


# Each takes the function and then its arguments. A name may have several, the first innermost.
_CORRECTIONS: list[tuple[Function, str]] = [
    (_fill_diagonal, "fill_diagonal_"),
    (_raising(torch.linalg.cholesky_ex), "linalg_cholesky"),
    (_raising(torch.linalg.inv_ex), "inverse linalg_inv"),
    (_raising(torch.linalg.solve_ex), "linalg_solve"),
    (_in_turn, " ".join(name for name in dir(torch) if re.fullmatch(r"_foreach_\w+_", name))),
    (_one_hot, "one_hot"),
    (_running_product, "cumprod"),
    (_pooling_globally, "adaptive_avg_pool2d"),
    (_resizing(), "interpolate upsample upsample_nearest"),
    (_resizing(mode="bilinear", align_corners=True), "upsample_bilinear"),
    (
        _keeping_strides,
        """
        addbmm_ addmm_ addr_ baddbmm_ bernoulli_ cumprod_ cumsum_ div_ floor_divide_ ifloordiv
        index_add_ index_copy_ index_reduce_ masked_fill_ masked_scatter_ mvlgamma_ put_ renorm_
        scatter_ scatter_add_ scatter_reduce_ tril_ triu_ uniform_ xlogy_
        """,
    ),
    (
        _with_eager_strides,
        """
        baddbmm batch_norm channel_shuffle cross_entropy div floor_divide floordiv group_norm
        instance_norm interpolate log_sigmoid max_pool1d max_unpool1d max_unpool2d max_unpool3d
        native_batch_norm nll_loss one_hot pad pixel_shuffle pixel_unshuffle roll special_xlog1py
        upsample upsample_bilinear upsample_nearest xlogy
        """,
    ),
]


def _call_method(name: str, owner: Any, *args: Any, **kwargs: Any) -> Any:
    return getattr(owner, name)(*args, **kwargs)


def _corrected_target(node: Node) -> Function | None:
    if attention := plain_attention_for(node):
        return attention
    name = name_of(node)
    corrections = [correction for correction, names in _CORRECTIONS if name in names.split()]
    if not corrections or "out" in node.kwargs:
        return None
    function = functools.partial(_call_method, name) if node.op == "call_method" else node.target
    for correction in corrections:
        function = functools.partial(correction, function)
    return lambda *args, **kwargs: function(*args, **kwargs)  # torch.fx needs a name.


@contextlib.contextmanager
def corrected(module: GraphModule) -> Iterator[None]:
    """For as long as it is traced."""

    def retarget(calls: dict[Node, tuple[str, Any]]) -> None:
        for node, (op, target) in calls.items():
            node.op, node.target = op, target
        for each in graphs_in(module) if calls else ():
            each.recompile()

    targets = {node: target for node in nodes_in(module) if (target := _corrected_target(node))}
    originals = {node: (node.op, node.target) for node in targets}
    retarget({node: ("call_function", target) for node, target in targets.items()})
    try:
        yield
    finally:
        retarget(originals)
