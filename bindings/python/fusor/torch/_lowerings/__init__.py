"""Rules that turn ATen operators into HLO. Importing a family adds its rules."""

from fusor.torch._lowerings import (  # noqa: F401
    bags,
    bits,
    complex_numbers,
    distances,
    elementwise,
    indexing,
    layers,
    matrices,
    movement,
    pools,
    reductions,
    resampling,
    sampling,
    scatters,
    seeded,
    sorting,
    special,
)
from fusor.torch._lowerings.graph import RULES, HloGraph, Unsupported
from fusor.torch._lowerings.types import check_types

__all__ = ["RULES", "HloGraph", "Unsupported", "check_types"]
