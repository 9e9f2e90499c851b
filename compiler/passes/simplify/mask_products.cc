#include "compiler/passes/simplify/mask_products.h"

#include "absl/container/flat_hash_set.h"
#include "compiler/passes/pass.h"

namespace fusor {
namespace {

using enum Opcode;

// The array whose elements `op` only moves or converts, if there is one.
const Instruction* SourceOf(const Instruction& op) {
  if (op.Is(kGetTupleElement) && op.operand(0)->Is(kTuple))
    return op.operand(0)->operand(op.position());
  const bool moves = op.kind() == OpKind::kMovement && op.operands.size() == 1;
  return moves || op.Is(kConvert) || op.Is(kCopy) ? op.operand(0) : nullptr;
}

}  // namespace

absl::StatusOr<bool> RewriteMaskProducts(Module& module) {
  absl::flat_hash_set<const Instruction*> masks;
  return RewriteAll(module, [&](Instruction& op, Builder& b) -> Instruction* {
    if (op.shape.is_tuple()) return nullptr;
    if (op.type() == Type::kPred || masks.contains(SourceOf(op))) masks.insert(&op);
    if (!op.Is(kMultiply) || !IsFloat(op.type())) return nullptr;
    for (const int side : {0, 1}) {
      if (!masks.contains(op.operand(side))) continue;
      Instruction* keeps = b.Convert(op.operand(side), Type::kPred);
      return b.Select(keeps, op.operand(1 - side), b.Splat(op.shape, 0));
    }
    return nullptr;
  });
}

}  // namespace fusor
