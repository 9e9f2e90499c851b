// Complex arithmetic on pairs of real arrays.
#pragma once

#include "ops/formula.h"

namespace fusor {

struct ComplexTerm {
  Term real;
  Term imaginary;
};

// The formulas keep the signs of zeros, which choose the side of a branch cut.
ComplexTerm ComplexFunction(Opcode opcode, absl::Span<const ComplexTerm> operands);
Term ComplexAbs(ComplexTerm z);
// By the real parts, and then by the imaginary ones.
Term ComplexCompare(Direction direction, ComplexTerm z, ComplexTerm w);

}  // namespace fusor
