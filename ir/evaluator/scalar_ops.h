// What each elementwise opcode means, one element at a time.
#pragma once

#include "ir/module.h"

namespace fusor {

// Applies `op` to one element of each operand. A float result is not yet rounded to the op's type,
// so a caller that accumulates keeps double precision.
Scalar ApplyElementwise(const Instruction& op, absl::Span<const Scalar> operands);

// Floats become integers by truncating and saturating, and NaN becomes 0.
Scalar ConvertScalar(Scalar value, Type from, Type to);

bool Compare(Comparison comparison, Type type, Scalar a, Scalar b);

}  // namespace fusor
