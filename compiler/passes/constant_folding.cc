#include "compiler/passes/constant_folding.h"

#include "compiler/passes/pass.h"
#include "ir/evaluator/evaluator.h"

namespace fusor {
namespace {

constexpr int64_t kMaxFoldedElements = 1 << 16;

Instruction* Fold(Instruction& op, Builder& b) {
  if (op.Is(Opcode::kConstant) && op.shape.rank() > 0 && op.get<Literal>().IsSplat()) {
    Literal scalar(Shape(op.type(), {}));
    scalar.CopyElement(0, op.get<Literal>(), 0);
    return b.Broadcast(b.Constant(scalar), op.dims(), {});
  }
  // A broadcast is free in a kernel, and a window can take far longer than its size suggests.
  const bool foldable =
      IsElementwise(op.opcode) || (op.kind() == OpKind::kMovement && !op.Is(Opcode::kBroadcast));
  if (!foldable || IsInternal(op.opcode) || op.shape.count() > kMaxFoldedElements) return nullptr;
  Leaves operands;
  for (const Instruction* operand : op.operands) {
    if (!operand->Is(Opcode::kConstant)) return nullptr;
    operands.push_back(operand->get<Literal>());
  }
  const absl::StatusOr<Leaves> value = Evaluate(op, operands);
  return value.ok() ? b.Constant(value->front()) : nullptr;
}

}  // namespace

absl::StatusOr<bool> FoldConstants(Module& module) { return RewriteAll(module, Fold); }

}  // namespace fusor
