#include "compiler/passes/simplify/one_pass_variance.h"

#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "compiler/index/access.h"
#include "compiler/passes/pass.h"

namespace fusor {
namespace {

using enum Opcode;

bool IsPlainSum(const Instruction& op) {
  if (!op.Is(kReduce) || AsBinaryOpcode(*op.callees[0]) != kAdd) return false;
  const std::optional<Scalar> initial = AsSplat(*op.operand(1));
  return (op.type() == Type::kF32 || op.type() == Type::kF64) && initial && initial->real == 0;
}

// If `squares` is the sum of (x - mean)^2, returns the sum of x that the mean comes from.
const Instruction* FindSumUnder(const Instruction& squares) {
  if (!IsPlainSum(squares)) return nullptr;
  const Instruction& square = *squares.operand(0);
  if (!square.Is(kMultiply) || square.operand(0) != square.operand(1) ||
      !square.operand(0)->Is(kSubtract))
    return nullptr;
  const Instruction* x = square.operand(0)->operand(0);

  // Follows one element of the mean back to the sum, collecting the factor on the way.
  VariablePool variables;
  const Index element = NewIndex(x->dims(), variables);
  Access mean = {square.operand(0)->operand(1), element};
  double factor = 1;
  while (!mean.operand->Is(kReduce)) {
    const Instruction& op = *mean.operand;
    const std::optional<Scalar> constant =
        op.Is(kDivide) || op.Is(kMultiply) ? AsSplat(*op.operand(1)) : std::nullopt;
    if (constant) {
      factor = op.Is(kDivide) ? factor / constant->real : factor * constant->real;
    } else if (op.kind() != OpKind::kMovement || op.operands.size() != 1) {
      return nullptr;
    }
    mean = OperandAccesses(op, mean.index)[0];
  }

  const Instruction& sum = *mean.operand;
  const int64_t count = x->shape.count() / squares.shape.count();
  const double rounding = x->type() == Type::kF32 ? 0x1p-23 : 0x1p-52;
  const bool matches =
      IsPlainSum(sum) && sum.operand(0) == x && sum.dimensions() == squares.dimensions() &&
      mean.index == Pick(element, OtherDimensions(x->shape.rank(), sum.dimensions())) &&
      std::abs(factor * static_cast<double>(count) - 1) <= rounding;
  return matches ? &sum : nullptr;
}

}  // namespace

absl::StatusOr<bool> MakeVarianceOnePass(Module& module) {
  InstructionMap<const Instruction*> sum_under;
  absl::flat_hash_set<const Instruction*> sums;
  for (const Computation* computation : module.ScheduledComputations()) {
    for (const Instruction* op : computation->instructions()) {
      if (const Instruction* sum = FindSumUnder(*op)) sums.insert(sum_under[op] = sum);
    }
  }
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
    const bool is_squares = sum_under.contains(&op);
    if (!is_squares && !sums.contains(&op)) return nullptr;
    const Instruction& sum = is_squares ? *sum_under.at(&op) : op;
    return b.Emit({.opcode = kMoments,
                   .operands = {sum.operand(0)},
                   .attributes = sum.attributes,
                   .component = is_squares ? 1 : 0,
                   .name = op.name});
  });
}

}  // namespace fusor
