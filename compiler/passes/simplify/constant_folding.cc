#include "compiler/passes/simplify/constant_folding.h"

#include "compiler/passes/pass.h"
#include "ir/evaluator/evaluator.h"

namespace fusor {
namespace {

constexpr int64_t kMaxFoldedElements = 1 << 16;
// For one run of the pass, after which the operands that were folded are freed.
constexpr int64_t kMaxFoldedBytes = 64 << 20;

Instruction* Fold(Instruction& op, Builder& b, int64_t& bytes_left) {
  if (op.Is(Opcode::kConstant) && op.shape.rank() > 0 && op.get<Literal>().IsSplat()) {
    Literal scalar(Shape(op.type(), {}));
    scalar.CopyElement(0, op.get<Literal>(), 0);
    return b.Broadcast(b.Constant(scalar), op.dims(), {});
  }
  // A broadcast is free in a kernel, and a window can take far longer than its size suggests.
  const bool foldable =
      IsElementwise(op.opcode) || (op.kind() == OpKind::kMovement && !op.Is(Opcode::kBroadcast));
  if (!foldable || op.Is(Opcode::kUnfold) || op.shape.count() > kMaxFoldedElements) return nullptr;
  Leaves operands;
  for (const Instruction* operand : op.operands) {
    if (!operand->Is(Opcode::kConstant)) return nullptr;
    operands.push_back(operand->get<Literal>());
  }
  bytes_left -= op.shape.bytes();
  if (bytes_left < 0) return nullptr;
  const absl::StatusOr<Leaves> value = Evaluate(op, operands);
  return value.ok() ? b.Constant(value->front()) : nullptr;
}

}  // namespace

absl::StatusOr<bool> FoldConstants(Module& module) {
  int64_t bytes_left = kMaxFoldedBytes;
  return RewriteAll(module, [&](Instruction& op, Builder& b) { return Fold(op, b, bytes_left); });
}

}  // namespace fusor
