"""Fusor compiles HLO into fused GPU kernels. `fusor.jax` and `fusor.torch` put it in a framework.

Names that start with an underscore are internal.
"""

from fusor._builder import Builder, Value
from fusor._executable import Executable, compile, load
from fusor._library import Error
from fusor._shape import Shape

__all__ = ["Builder", "Error", "Executable", "Shape", "Value", "compile", "load"]
