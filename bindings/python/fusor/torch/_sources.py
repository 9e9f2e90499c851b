"""Where in the user's program a node comes from."""

import functools
import re
from typing import NamedTuple

from torch.fx import Node

_FRAME = re.compile(r'File "([^"]+)", line (\d+)')


class Line(NamedTuple):
    file: str = "<unknown>"
    number: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


@functools.lru_cache(4096)
def _innermost_own(stack: str) -> Line:
    """Outside the installed packages if it can be, and else outside PyTorch."""
    lines = [Line(file, int(number)) for file, number in _FRAME.findall(stack)]
    return min(
        reversed(lines),
        key=lambda line: ("-packages/" in line.file, "-packages/torch/" in line.file),
        default=Line(),
    )


def line_of(node: Node) -> Line:
    return _innermost_own(node.meta.get("stack_trace") or "")


def source_of(node: Node) -> str:
    """As in "encoder.layers.0.norm/native_layer_norm at model.py:12"."""
    modules = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack") or {}
    path = re.sub(r"^L\['\w+'\]\.?", "", next(reversed(modules.values()), [""])[0])
    op = str(node.meta.get("original_aten") or node.target).removeprefix("aten.").partition(".")[0]
    name, line = f"{path}/{op}" if path else op, line_of(node)
    return f"{name} at {line}" if line.number else name
