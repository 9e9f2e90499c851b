// The evaluator's rules for whole arrays, by family. Operands fit the instruction.
#pragma once

#include "ir/evaluator/evaluator.h"

namespace fusor {

using Operands = absl::Span<const Literal>;
using Point = absl::Span<const int64_t>;

// The row-major position of `point` in an array with these dimensions.
inline int64_t OffsetOf(Point point, const Dims& dims) {
  int64_t offset = 0;
  for (size_t d = 0; d < dims.size(); ++d) offset = offset * dims[d] + point[d];
  return offset;
}

Literal EvaluateMovement(const Instruction& op, Operands operands);

absl::StatusOr<Leaves> EvaluateReduce(const Instruction& op, Operands operands);
absl::StatusOr<Leaves> EvaluateReduceWindow(const Instruction& op, Operands operands);
absl::StatusOr<Leaves> EvaluateSelectAndScatter(const Instruction& op, Operands operands);

Leaves EvaluateBatchNorm(const Instruction& op, Operands operands);

absl::StatusOr<Leaves> EvaluateConditional(const Instruction& op, Operands operands);
absl::StatusOr<Leaves> EvaluateMap(const Instruction& op, Operands operands);
absl::StatusOr<Leaves> EvaluateScan(const Instruction& op, Operands operands);
absl::StatusOr<Leaves> EvaluateWhile(const Instruction& op, Operands operands);

Literal EvaluateDynamicSlice(const Instruction& op, Operands operands);
Literal EvaluateDynamicUpdateSlice(const Instruction& op, Operands operands);
Literal EvaluateGather(const Instruction& op, Operands operands);
absl::StatusOr<Leaves> EvaluateScatter(const Instruction& op, Operands operands);

absl::StatusOr<Leaves> EvaluateSort(const Instruction& op, Operands operands);
Leaves EvaluateTopK(const Instruction& op, const Literal& input);

Literal EvaluateDot(const Instruction& op, Operands operands);
Literal EvaluateConvolution(const Instruction& op, Operands operands);
absl::StatusOr<Leaves> EvaluateConv(const Instruction& op, Operands operands);
Literal EvaluateCholesky(const Instruction& op, const Literal& matrices);
Literal EvaluateTriangularSolve(const Instruction& op, Operands operands);
Literal EvaluateFft(const Instruction& op, const Literal& input);

Leaves EvaluateRandomBits(const Instruction& op, const Literal& state);

}  // namespace fusor
