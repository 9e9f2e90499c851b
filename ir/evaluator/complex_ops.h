#pragma once

#include <complex>

#include "ir/module.h"

namespace fusor {

using Complex = std::complex<double>;

inline Complex ToComplex(Scalar value) { return {value.real, value.imaginary}; }
inline Scalar FromComplex(Complex value) { return Scalar::Complex(value.real(), value.imag()); }

// An elementwise opcode that takes complex numbers, and gives one or its size.
Complex ApplyToComplex(Opcode opcode, Complex a, Complex b, Complex c);

}  // namespace fusor
