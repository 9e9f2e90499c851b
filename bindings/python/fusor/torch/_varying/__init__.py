"""Runs a graph on sizes that vary, with one executable for a whole range of them.

Each tensor is padded to a bound, and what lies in its padding is unspecified. A rule for each op
keeps that from reaching the real elements. Importing a family adds its rules.
"""

from fusor.torch._varying import folds, indexing, layers, movement  # noqa: F401
from fusor.torch._varying.bounds import Bounds
from fusor.torch._varying.padder import Unpaddable
from fusor.torch._varying.plan import PaddedPlan

__all__ = ["Bounds", "PaddedPlan", "Unpaddable"]
