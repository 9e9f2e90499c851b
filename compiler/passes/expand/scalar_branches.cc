#include "compiler/passes/expand/scalar_branches.h"

#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "compiler/passes/pass.h"

namespace fusor {
namespace {

using enum Opcode;

Instruction* SelectLeaves(Builder& b, Instruction* condition, Instruction* x, Instruction* y) {
  if (!x->shape.is_tuple()) return b.Select(b.Broadcast(condition, x->dims(), {}), x, y);
  Arrays elements = b.Unpack(x);
  for (int64_t i = 0; i < std::ssize(elements); ++i)
    elements[i] = SelectLeaves(b, condition, elements[i], b.Element(y, i));
  return b.Tuple(elements);
}

Instruction* Flatten(const Instruction& op, Builder& b) {
  Instruction* index = op.operand(0);
  // False and an index out of range take the last branch.
  Instruction* result = b.Inline(*op.callees.back(), {op.operands.back()});
  for (int64_t i = 0; i + 1 < std::ssize(op.callees); ++i) {
    Instruction* is_taken =
        index->type() == Type::kPred ? index : b.Compare(Direction::kEq, index, i);
    result = SelectLeaves(b, is_taken, b.Inline(*op.callees[i], {op.operand(i + 1)}), result);
  }
  return result;
}

}  // namespace

absl::StatusOr<bool> FlattenScalarBranches(Module& module) {
  absl::flat_hash_set<const Instruction*> in_functions;
  absl::flat_hash_set<const Computation*> functions;
  for (const Computation* computation : module.computations() | std::views::reverse) {
    for (const Instruction* op : computation->instructions()) {
      const bool is_in_function = functions.contains(computation);
      if (is_in_function && op->Is(kConditional)) in_functions.insert(op);
      if (is_in_function || op->Is(kReduce) || op->Is(kReduceWindow) || op->Is(kScatter) ||
          op->Is(kSelectAndScatter) || op->Is(kSort))
        functions.insert(op->callees.begin(), op->callees.end());
    }
  }
  if (in_functions.empty()) return false;
  return RewriteAll(module, [&](Instruction& op, Builder& b) {
    return in_functions.contains(&op) ? Flatten(op, b) : nullptr;
  });
}

}  // namespace fusor
