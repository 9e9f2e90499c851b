"""What the backend tells the user as it compiles."""

import logging
import warnings
from typing import Any, NamedTuple

from fusor import Executable
from fusor.torch._sources import Line


class FallbackWarning(UserWarning):
    """An op, or a whole graph, runs in PyTorch."""


class Fallback(NamedTuple):
    message: str
    line: Line


class Compile(NamedTuple):
    """A graph is planned. Its executables follow."""

    reason: str


Event = Fallback | Compile | Executable
# Each gets every event, from any thread.
LISTENERS: list[list[Event]] = []
# By file. Python's filters note here what they have shown.
_registries: dict[str, dict[Any, Any]] = {}


def tell(event: Event) -> None:
    if isinstance(event, Compile):
        logging.getLogger("fusor").info("compiling %s", event.reason)
    for listener in LISTENERS:
        listener.append(event)


def warn_of_fallback(message: str, line: Line) -> None:
    tell(Fallback(message, line))
    registry = _registries.setdefault(line.file, {})
    warnings.warn_explicit(message, FallbackWarning, *line, "fusor.torch", registry)
