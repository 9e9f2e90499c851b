"""Widens products with an odd number of columns, so that backward can save them as they are.

The compiler pads such a product by itself, but the tensor that PyTorch saves would be a copy
without the padding.
"""

import functools

import torch
from torch.fx import Graph, Node

from fusor.torch._nodes import aten, is_forward, is_view
from fusor.torch._splice import call_before, replace_results

_VECTOR_BYTES = 16
# The copy of a narrower result costs less than that of the weights.
_FEWEST_COLUMNS = 1024
_FEWEST_MULTIPLICATIONS = 1 << 30


def _is_returned(node: Node) -> bool:
    return any(user.op == "output" or (is_view(user) and _is_returned(user)) for user in node.users)


def _missing_columns(product: Node) -> int:
    result, (depth, columns) = product.meta["val"], product.args[-1].meta["val"].shape
    if not all(type(size) is int for size in (*result.shape, depth)) or result.itemsize != 2:
        return 0
    is_large = columns >= _FEWEST_COLUMNS and result.numel() * depth >= _FEWEST_MULTIPLICATIONS
    if not is_large or _is_returned(product):
        return 0
    missing: int = -columns % (_VECTOR_BYTES // result.itemsize)
    return missing


def _widen(product: Node, missing: int) -> None:
    columns, call = product.meta["val"].shape[1], functools.partial(call_before, product)

    def padded(x: Node) -> Node:
        has_columns = x.meta["val"].shape[-1:] == (columns,)
        return call(aten.constant_pad_nd.default, x, [0, missing]) if has_columns else x

    *bias, left, right = product.args
    wide = call(product.target, *map(padded, bias), left, padded(right), **product.kwargs)
    narrow = call(aten.slice.Tensor, wide, 1, 0, columns)
    dense = call(aten.clone.default, narrow, memory_format=torch.contiguous_format)
    replace_results(product, [dense])


def pad_odd_products(joint: Graph) -> None:
    for target in (aten.mm.default, aten.addmm.default):
        for product in joint.find_nodes(op="call_function", target=target):
            if is_forward(product) and (missing := _missing_columns(product)):
                _widen(product, missing)
