// The reference evaluator: the oracle for tests and the constant folder. It is written to be
// plainly right, works in double precision, and shares no code with the emitters.
#pragma once

#include <vector>

#include "ir/module.h"

namespace fusor {

// A value's arrays, with tuples flattened.
using Leaves = std::vector<Literal>;

// `arguments` are the leaves of all the parameters, in order.
absl::StatusOr<Leaves> Evaluate(const Computation& computation,
                                absl::Span<const Literal> arguments);

// `operands` are the leaves of all the operands, in order.
absl::StatusOr<Leaves> Evaluate(const Instruction& instruction, absl::Span<const Literal> operands);

}  // namespace fusor
