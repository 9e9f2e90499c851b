#include "compiler/passes/simplify/barriers.h"

#include "compiler/passes/pass.h"

namespace fusor {

absl::StatusOr<bool> RemoveBarriers(Module& module) {
  return RewriteScheduled(module, [](Instruction& op, Builder&) -> Instruction* {
    if (op.Is(Opcode::kOptimizationBarrier)) return op.operand(0);
    const bool unpacks = op.Is(Opcode::kGetTupleElement) && op.operand(0)->Is(Opcode::kTuple);
    return unpacks ? op.operand(0)->operand(op.position()) : nullptr;
  });
}

}  // namespace fusor
