"""Saves a graph's small tensors side by side in one, since each would cost the host several µs.

A segment reads and writes the pieces where they lie. No hook on saved tensors may get a pack, since
it might round what it gets.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch._dynamo.guards import install_guard
from torch._dynamo.source import GlobalStateSource
from torch._functorch._aot_autograd.utils import top_saved_tensors_hooks
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import has_free_symbols
from torch.utils._pytree import tree_leaves

from fusor.torch._eager import SYMBOLIC
from fusor.torch._images import images_in, saved_layout
from fusor.torch._layout import TYPES, Layout
from fusor.torch._lowerings import RULES
from fusor.torch._nodes import base_of, device_of, missized

_FEWEST_PIECES = 16
# Backward cannot free any of it early.
_LARGEST_PACK_BYTES = 32 << 20
# What the libraries' fastest kernels need.
_PIECE_ALIGNMENT = 256


class Piece(NamedTuple):
    """Where a tensor lies in a pack."""

    dtype: torch.dtype
    dims: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int  # In bytes.

    @property
    def end(self) -> int:
        return self.offset + math.prod(self.dims) * int(self.dtype.itemsize)

    def layout(self, device: torch.device) -> Layout:
        return Layout(self.dtype, self.dims, self.strides, device)

    def view_in(self, packed: Any) -> Any:
        return packed[self.offset : self.end].view(self.dtype).as_strided(self.dims, self.strides)


def pack(tensors: Sequence[Any], pieces: Sequence[Piece]) -> Any:
    packed = tensors[0].new_empty(pieces[-1].end, dtype=torch.uint8)
    for tensor, piece in zip(tensors, pieces, strict=True):
        piece.view_in(packed).copy_(tensor)
    return packed


def unpack(packed: Any, piece: Piece) -> Any:
    """A copy, since an op that PyTorch runs may look at its operand's whole storage."""
    return piece.view_in(packed).clone()


def _no_hooks() -> bool:
    return top_saved_tensors_hooks() is None


def _guard_against_hooks(builder: Any, _: Any) -> None:
    builder.add_python_lambda_leaf_guard_to_root(
        ["no_hooks()"], ["no hooks on saved tensors"], {"no_hooks": _no_hooks}
    )


def _has_constant_sizes(graph: Graph) -> bool:
    values = tree_leaves([node.meta.get("val") for node in graph.nodes])
    return not any(has_free_symbols(x) for x in values if isinstance(x, torch.Tensor | SYMBOLIC))


def _is_written_by_a_segment(node: Node) -> bool:
    """As all of its memory, so that its place in a pack costs no copy."""
    base = base_of(node)
    producer = base.args[0] if base.target is operator.getitem else base
    tensor, whole = node.meta["val"], base.meta.get("val")
    return (
        producer.target in RULES
        and tensor.layout == torch.strided
        and tensor.dtype in TYPES
        and not (tensor.is_conj() or tensor.is_neg())
        and 0 not in tensor.stride()
        and 0 < tensor.nbytes == whole.untyped_storage().nbytes()
    )


def choose_pieces(forward: Graph, saved: list[Node]) -> dict[Node, Piece]:
    """The smallest of those tensors, with their places, if there are enough to matter."""
    if len(saved) < _FEWEST_PIECES or not _no_hooks() or not _has_constant_sizes(forward):
        return {}
    device, images = device_of(forward), images_in(forward)
    unsized, pieces, end = missized(forward), {}, 0
    written = (node for node in saved if node not in unsized and _is_written_by_a_segment(node))
    for node in sorted(written, key=lambda node: node.meta["val"].nbytes):
        x = node.meta["val"]
        if x.device == device and end + x.nbytes <= _LARGEST_PACK_BYTES:
            traced = Layout(x.dtype, tuple(x.shape), x.stride(), device)
            strides = saved_layout(traced, node in images).strides
            pieces[node] = Piece(x.dtype, traced.dims, strides, end)
            end += x.nbytes + -x.nbytes % _PIECE_ALIGNMENT
    if len(pieces) < _FEWEST_PIECES:
        return {}
    install_guard(GlobalStateSource().make_guard(_guard_against_hooks))
    return pieces
