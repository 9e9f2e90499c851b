"""Mends PyTorch's choice of saved tensors, so that backward sees what forward saw."""

from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch._functorch._aot_autograd.descriptors import GradAOTOutput
from torch.fx import Graph, Node

from fusor.torch._eager import example
from fusor.torch._merged_sizes import Size, merged_sizes
from fusor.torch._nodes import aten, base_of, is_forward, is_random, is_view, mutated_inputs
from fusor.torch._packs import choose_pieces, pack, unpack
from fusor.torch._splice import call_before

# In the meta of a forward result that only the backward graph sees.
SAVED = "fusor_saved"
_LARGEST_PRECAUTION_BYTES = 1 << 20


def _is_tensor(node: Node) -> bool:
    return isinstance(node.meta.get("val"), torch.Tensor)


def _only_feeds_recomputation(node: Node) -> bool:
    """If so, eager would not have saved it. A copy would not do for `as_strided`."""
    return all(
        user.target is not aten.as_strided.default
        and (_only_feeds_recomputation(user) if is_view(user) else is_forward(user))
        for user in node.users
    )


def _is_small(tensor: torch.Tensor) -> bool:
    count = example(tensor.numel())
    return bool(count and count * tensor.itemsize <= _LARGEST_PRECAUTION_BYTES)


def _sizes_of(tensor: Any) -> tuple[Size, ...]:
    return tuple(sympy.sympify(n.node.expr if type(n) is torch.SymInt else n) for n in tensor.shape)


def _with_a_blank(sizes: Sequence[Size]) -> list[int]:
    return [-1 if size.free_symbols else int(size) for size in sizes]


class _SavedTensors:
    def __init__(self, forward: Graph, backward: Graph, result_count: int) -> None:
        self._forward, self._backward = forward, backward
        named = {node.name: node for node in forward.nodes}
        # The forward graph's node for each of the backward graph's that it has too.
        self._twins = {node: named[node.name] for node in backward.nodes if node.name in named}
        readers = {self._twins.get(node): node for node in backward.find_nodes(op="placeholder")}
        results = forward.output_node().args[0]
        self._results = results[:result_count]
        # Each with its input of the backward graph. A checkpoint's RNG state has another name.
        self._saved = [(node, readers.get(node)) for node in results[result_count:]]

    def is_unrepeatable(self, node: Node) -> bool:
        """Whether a node of the backward graph repeats forward work, and may get another result."""
        if node.op != "call_function" or not is_forward(node):
            return False
        if node.target is aten.clone.default:  # One clones a tensor in order to change it later.
            base, is_checkpointed = base_of(node.args[0]), "recompute" in node.meta
            return base.op == "placeholder" and self._is_visible(base) and not is_checkpointed
        return is_random(node)

    def _is_visible(self, reader: Node) -> bool:
        """Whether the program has the memory of a saved tensor."""
        base = base_of(self._twins.get(reader, reader))
        results = (each for each in self._results if isinstance(each, Node))
        return base.op == "placeholder" or base in map(base_of, results)

    def _earliest_place(self, sources: list[Node]) -> Node:
        """After this node, and so before any mutation."""
        return max([*self._forward.find_nodes(op="placeholder"), *sources])

    def _in_forward(self, node: Node) -> Node:
        if node not in self._twins:
            sources = [self._in_forward(source) for source in node.all_input_nodes]
            with self._forward.inserting_after(self._earliest_place(sources)):
                self._twins[node] = self._forward.node_copy(node, self._in_forward)
        return self._twins[node]

    def _add(self, node: Node) -> Node:
        """Saves a node of the forward graph, and returns the backward graph's input for it."""
        first = next(filter(_is_tensor, self._backward.find_nodes(op="placeholder")))
        with self._backward.inserting_before(first):
            reader = self._backward.placeholder(f"saved_{node.name}")
        reader.meta["val"], self._twins[reader] = node.meta["val"], node
        self._saved.insert(0, (node, reader))
        return reader

    def save(self, recomputed: Node) -> None:
        if not _is_tensor(recomputed):
            for element in list(recomputed.users):
                self.save(element)
        else:
            recomputed.replace_all_uses_with(self._add(self._in_forward(recomputed)))
        self._backward.erase_node(recomputed)

    def drop_unread(self) -> None:
        self._backward.eliminate_dead_code()
        for node, reader in list(self._saved):
            if reader and _is_tensor(node) and not reader.users:
                self._backward.erase_node(reader)
                self._saved.remove((node, reader))

    def copy_changing_inputs(self) -> None:
        """Those that forward mutates, and small buffers that may change after a graph break."""
        mutated, written = mutated_inputs(self._forward), mutated_inputs(self._backward)
        gradients = self._backward.output_node().meta.get("desc") or ()
        trained = [each.grad_of for each in gradients if type(each) is GradAOTOutput]
        for i, (node, reader) in enumerate(self._saved):
            base, tensor = base_of(node), node.meta.get("val")
            if not reader or base.op != "placeholder" or not _is_tensor(node) or reader in written:
                continue
            is_buffer = base.meta.get("desc") not in trained and _is_small(tensor)
            if base in mutated or (is_buffer and _only_feeds_recomputation(reader)):
                with self._forward.inserting_after(self._earliest_place([node])):
                    copy = self._forward.call_function(aten.clone.default, (node,))
                with tensor.fake_mode:
                    copy.meta["val"] = tensor.clone()
                self._saved[i] = copy, reader

    def split_merged_sizes(self) -> None:
        """Rows that have padding between them need another dimension to skip it."""
        merged = merged_sizes(self._forward, _sizes_of)
        for i, (node, reader) in enumerate(self._saved):
            sizes = _sizes_of(node.meta["val"]) if merged and reader and _is_tensor(node) else ()
            factors = [factor for size in sizes for factor in merged.get(size, [size])]
            varying = [factor for factor in factors if factor.free_symbols]
            if not reader or len(factors) == len(sizes) or len(varying) > 1 or 0 in sizes:
                continue
            split = call_before(node, aten.view.default, node, _with_a_blank(factors))
            self._forward.output_node().prepend(split)
            readers = list(reader.users)
            with self._backward.inserting_after(self._backward.find_nodes(op="placeholder")[-1]):
                whole = self._backward.call_function(
                    aten.view.default, (reader, _with_a_blank(sizes))
                )
            whole.meta["val"] = reader.meta["val"]
            for user in readers:
                user.replace_input_with(reader, whole)
            reader.meta = reader.meta | {"val": split.meta["val"]}
            self._saved[i] = split, reader

    def pack_small_ones(self) -> None:
        written = mutated_inputs(self._backward)
        visible = {base_of(each) for each in self._results if isinstance(each, Node)}
        readers = {
            node: reader
            for node, reader in self._saved
            if reader
            and _is_tensor(node)
            and reader not in written
            and base_of(node) not in visible
        }
        if not (pieces := choose_pieces(self._forward, list(readers))):
            return
        tensors, places = list(pieces), list(pieces.values())
        with self._forward.inserting_before(self._forward.output_node()):
            packed = self._forward.call_function(pack, (tensors, places))
        with (like := tensors[0].meta["val"]).fake_mode:
            packed.meta["val"] = like.new_empty(places[-1].end, dtype=torch.uint8)
        source = self._add(packed)
        start = next(node for node in self._backward.nodes if node.op != "placeholder")
        for node, piece in pieces.items():
            with self._backward.inserting_before(start):
                unpacked = self._backward.call_function(unpack, (source, piece))
            unpacked.meta["val"] = readers[node].meta["val"]
            readers[node].replace_all_uses_with(unpacked)
            self._backward.erase_node(readers[node])
            self._saved.remove((node, readers[node]))

    def commit(self) -> None:
        saved = [node for node, _ in self._saved]
        self._forward.output_node().args = ((*self._results, *saved),)
        for node, reader in self._saved:
            # PyTorch pairs them by name when it inlines hooks.
            if reader and reader.name != node.name and node.op != "placeholder":
                node.name = reader.name = reader.target = f"mended_{reader.name}"
        for node in set(saved) - set(self._results):
            node.meta = node.meta | {SAVED: True}


def mend_saved_tensors(forward: Graph, backward: Graph, result_count: int) -> None:
    """The forward graph returns `result_count` results, and then what it saves."""
    saved = _SavedTensors(forward, backward, result_count)
    for node in list(filter(saved.is_unrepeatable, backward.nodes)):
        saved.save(node)
    saved.drop_unread()
    saved.copy_changing_inputs()
    saved.split_merged_sizes()
    saved.pack_small_ones()
    saved.commit()
