"""Nobody sees a saved tensor, so one that is beside a convolution stays channels last."""

from torch.fx import Graph, Node

from fusor.torch._layout import Layout
from fusor.torch._nodes import aten, is_view


def _size_of(node: Node) -> str:
    return str(getattr(node.meta.get("val"), "shape", None))


def images_in(graph: Graph) -> set[Node]:
    """A view may turn an image into tokens. What has an image's size is one again."""
    images: set[Node] = set()
    sizes: set[str] = set()
    for node in graph.nodes:
        if node.target is aten.convolution.default:
            images |= {node, *node.args[:2]}
            sizes |= {_size_of(node), _size_of(node.args[0])}
        elif not is_view(node) and not images.isdisjoint(node.all_input_nodes):
            images.add(node)
    return images | {node for node in graph.nodes if _size_of(node) in sizes}


def saved_layout(layout: Layout, is_image: bool) -> Layout:
    rank = len(layout.dims)
    if is_image and rank in (4, 5):
        return layout.in_order([0, *range(2, rank), 1])
    return layout.dense()
