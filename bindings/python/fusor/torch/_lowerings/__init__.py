"""Rules that turn ATen operators into HLO. Importing a family adds its rules."""

from fusor.torch._lowerings import (  # noqa: F401
    elementwise,
    indexing,
    layers,
    movement,
    reductions,
    resampling,
    seeded,
)
from fusor.torch._lowerings.graph import RULES, HloGraph, Unsupported

__all__ = ["RULES", "HloGraph", "Unsupported"]
