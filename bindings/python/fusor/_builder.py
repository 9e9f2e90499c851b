"""Building modules in Python."""

import ctypes
import weakref
from collections.abc import Mapping, Sequence
from ctypes import byref, c_int64, c_size_t, c_void_p
from typing import Any

import numpy

from fusor._library import library, to_json
from fusor._shape import CShape, Shape, type_named


class _CValues(ctypes.Structure):
    _fields_ = [("first", c_int64), ("count", c_size_t)]


class Value:
    """An array in a graph. `+ - * /` take a value of the same shape, or a number."""

    def __init__(self, builder: "Builder", number: int) -> None:
        self._builder, self._number = builder, number
        shape = CShape()
        library().fusor_builder_shape(builder._handle, number, byref(shape))
        self.shape = shape.read()

    def _combine(self, opcode: str, *operands: "Value | float") -> "Value":
        b = self._builder
        values = [x if isinstance(x, Value) else b.full(self.shape, x) for x in operands]
        result: Value = b.hlo(opcode, *values)
        return result

    def __add__(self, other: "Value | float") -> "Value":
        return self._combine("add", self, other)

    def __radd__(self, other: "Value | float") -> "Value":
        return self._combine("add", other, self)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._combine("subtract", self, other)

    def __rsub__(self, other: "Value | float") -> "Value":
        return self._combine("subtract", other, self)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._combine("multiply", self, other)

    def __rmul__(self, other: "Value | float") -> "Value":
        return self._combine("multiply", other, self)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._combine("divide", self, other)

    def __rtruediv__(self, other: "Value | float") -> "Value":
        return self._combine("divide", other, self)

    def __neg__(self) -> "Value":
        return self._combine("negate", self)

    def __repr__(self) -> str:
        return f"<fusor.Value {self.shape}>"


class Builder:
    """Makes a module for `compile`. A step that fails raises at once and adds nothing."""

    def __init__(self, name: str = "graph") -> None:
        self._handle = c_void_p()
        self._parameters: list[Value] = []
        library().fusor_builder_create(name.encode(), byref(self._handle))
        weakref.finalize(self, library().fusor_builder_free, self._handle)

    def source(self, text: str) -> None:
        """Reports and profiles will say that the steps after this came from there."""
        library().fusor_builder_source(self._handle, text.encode(errors="backslashreplace"))

    def parameter(self, type: str, dims: Sequence[int]) -> Value:
        """The module's next argument."""
        number, shape = c_int64(), CShape.of(Shape(type, tuple(dims)))
        library().fusor_builder_parameter(self._handle, byref(shape), byref(number))
        self._parameters.append(Value(self, number.value))
        return self._parameters[-1]

    def constant(self, array: Any) -> Value:
        array = numpy.asarray(array)
        shape, number = Shape(type_named(array.dtype.name), array.shape), c_int64()
        checked = CShape.of(shape)
        data = array.astype(shape.dtype).tobytes()
        library().fusor_builder_constant(self._handle, byref(checked), data, byref(number))
        return Value(self, number.value)

    def full(self, shape: Shape, number: float) -> Value:
        array = numpy.array(number, shape.dtype)
        if shape.type[0] in "psu" and array != number:
            raise ValueError(f"{number} is no value of {shape.type}")
        scalar = self.constant(array)
        result: Value = self.hlo("broadcast", scalar, shape=shape) if shape.dims else scalar
        return result

    def op(self, name: str, /, *operands: Value, **options: Any) -> Any:
        """A named op; see docs/ops.md. Returns a value, or a tuple of several."""
        results = _CValues()
        numbers = self._numbers(operands)
        library().fusor_builder_op(
            self._handle, name.encode(), numbers, len(numbers), to_json(options), byref(results)
        )
        return self._values(results)

    def hlo(
        self, opcode: str, /, *operands: Value, shape: Shape | None = None, **attributes: Any
    ) -> Any:
        """An HLO instruction. `shape` is for the opcodes whose operands leave it open.

        An attribute is a number, a flag, a list of numbers, or HLO text. A function is named by
        its opcode: `b.hlo("reduce", x, zero, dimensions=[0], to_apply="add")`.
        """
        text = ", ".join(f"{name}={_spell(value)}" for name, value in attributes.items())
        numbers, results = self._numbers(operands), _CValues()
        wanted = None if shape is None else byref(CShape.of(Shape(*shape)))
        library().fusor_builder_hlo(
            self._handle,
            opcode.encode(),
            numbers,
            len(numbers),
            text.encode(),
            wanted,
            byref(results),
        )
        return self._values(results)

    def build(self, *results: Value, donors: Mapping[int, Value] | None = None) -> bytes:
        """`donors` gives, by a result's position, a parameter whose memory it may be written to."""
        positions = {parameter: i for i, parameter in enumerate(self._parameters)}
        table = (c_int64 * len(results))(*[-1] * len(results))
        for result, donor in (donors or {}).items():
            if donor not in positions or result not in range(len(results)):
                raise ValueError(f"donors must map results to parameters; got {result}: {donor}")
            table[result] = positions[donor]
        address, size = c_void_p(), c_size_t()
        library().fusor_builder_build(
            self._handle, self._numbers(results), len(results), table, byref(address), byref(size)
        )
        return ctypes.string_at(address, size.value)

    def _numbers(self, values: Sequence[Value]) -> "ctypes.Array[c_int64]":
        for value in values:
            if not isinstance(value, Value) or value._builder is not self:
                raise TypeError(f"expected a value of this builder; got {value!r}")
        return (c_int64 * len(values))(*[value._number for value in values])

    def _values(self, results: _CValues) -> Any:
        values = tuple(Value(self, results.first + i) for i in range(results.count))
        return values[0] if len(values) == 1 else values


def _spell(attribute: Any) -> str:
    if isinstance(attribute, bool):
        return str(attribute).lower()
    if isinstance(attribute, list | tuple | range):
        return "{" + ",".join(map(str, attribute)) + "}"
    return str(attribute)
