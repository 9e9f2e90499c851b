"""Widens products with an odd number of columns, and their gradients.

The compiler pads such a product by itself, but the tensor that PyTorch saves would be a copy
without the padding.
"""

import functools

import torch
from torch.fx import Graph, Node

from fusor.torch._eager import example
from fusor.torch._nodes import PRODUCTS, aten, is_forward, is_returned
from fusor.torch._splice import call_before, replace_results

_VECTOR_BYTES = 16
# The copy of a narrower result costs less than that of the weights.
_FEWEST_COLUMNS = 1024
_FEWEST_MULTIPLICATIONS = 1 << 30


def _missing_columns(matrix: Node, product: Node) -> int:
    traced, depth = matrix.meta["val"], product.args[-1].meta["val"].shape[0]
    columns, work = traced.shape[1], example(product.meta["val"].numel() * depth) or 0
    if type(columns) is not int or traced.itemsize != 2:
        return 0
    is_large = columns >= _FEWEST_COLUMNS and work >= _FEWEST_MULTIPLICATIONS
    missing: int = -columns % (_VECTOR_BYTES // traced.itemsize)
    return missing if is_large else 0


def _padded(place: Node, x: Node, dim: int, missing: int) -> Node:
    """Behind any transposes, so that both passes pad the weights alike."""
    if x.target is aten.permute.default:
        source, order = x.args
        return call_before(place, x.target, _padded(place, source, order[dim], missing), order)
    edges = [0, 0] * (x.meta["val"].dim() - 1 - dim % x.meta["val"].dim()) + [0, missing]
    return call_before(place, aten.constant_pad_nd.default, x, edges)


def _replace_by_part(product: Node, wide: Node, dim: int) -> None:
    part = call_before(product, aten.slice.Tensor, wide, dim, 0, product.meta["val"].shape[dim])
    dense = call_before(product, aten.clone.default, part, memory_format=torch.contiguous_format)
    replace_results(product, [dense])


def _widen_result(product: Node, missing: int) -> None:
    def padded(x: Node) -> Node:
        has_columns = x.meta["val"].shape[-1:] == product.meta["val"].shape[1:]
        return _padded(product, x, -1, missing) if has_columns else x

    *bias, left, right = product.args
    operands = *map(padded, bias), left, padded(right)
    wide = call_before(product, product.target, *operands, **product.kwargs)
    _replace_by_part(product, wide, 1)


def _widen_gradient(dy: Node) -> None:
    """It is the left operand of dy w, and transposed that of dyᵀ x."""

    def products_after(x: Node) -> list[Node]:
        return [y for y in x.users if y.target is aten.mm.default and y.args[0] is x]

    turns = [x for x in dy.users if x.target is aten.permute.default and x.args[1] == [1, 0]]
    of_inputs, of_weights = products_after(dy), [y for x in turns for y in products_after(x)]
    if not of_inputs or not of_weights or not (missing := _missing_columns(dy, of_inputs[0])):
        return
    readers = list(dy.users)
    call = functools.partial(call_before, min(readers))
    wide = call(aten.constant_pad_nd.default, dy, [0, missing])
    part = call(aten.slice.Tensor, wide, 1, 0, dy.meta["val"].shape[1])
    for reader in readers:
        if reader.target is aten.sum.dim_IntList:
            reader.replace_input_with(dy, part)
    for product in of_inputs:
        weights = _padded(product, product.args[1], 0, missing)
        replace_results(product, [call_before(product, aten.mm.default, wide, weights)])
    for product in of_weights:
        call = functools.partial(call_before, product)
        turned = call(aten.permute.default, wide, [1, 0])
        _replace_by_part(product, call(aten.mm.default, turned, product.args[1]), 0)


def pad_odd_products(joint: Graph) -> None:
    for product in [node for node in joint.nodes if node.target in PRODUCTS]:
        missing = is_forward(product) and _missing_columns(product, product)
        if missing and not is_returned(product):
            _widen_result(product, missing)
    products = joint.find_nodes(op="call_function", target=aten.mm.default)
    for dy in dict.fromkeys(x.args[0] for x in products if not is_forward(x)):
        _widen_gradient(dy)
    joint.eliminate_dead_code()
