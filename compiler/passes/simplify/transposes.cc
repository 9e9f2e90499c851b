#include "compiler/passes/simplify/transposes.h"

#include <optional>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/refinement.h"

namespace fusor {
namespace {

using enum Opcode;

Instruction* MergeAcrossReshape(const Instruction& outer, const Instruction& inner, Builder& b) {
  const auto refined = Refinement::Of(inner.dims(), outer.operand(0)->dims());
  if (!refined) return nullptr;
  const Dims stored = refined->Spread(0, InverseOrder(inner.dimensions()));
  const Dims order = Pick(InverseOrder(stored), refined->Spread(1, outer.dimensions()));
  return b.Reshape(b.Transpose(b.Reshape(inner.operand(0), Pick(refined->dims, stored)), order),
                   outer.dims());
}

// Group norm reduces a reshape of a transposed image. With the transpose last, Simplify drops it.
Instruction* BringTransposeToReduce(const Instruction& reduce, Builder& b) {
  const Instruction& reshape = *reduce.operand(0);
  if (reduce.operands.size() != 2 || !reshape.Is(kReshape) || !reshape.operand(0)->Is(kTranspose))
    return nullptr;
  const Instruction& transpose = *reshape.operand(0);
  const std::optional<Dims> order =
      OrderAfterReshape(transpose.dims(), InverseOrder(transpose.dimensions()), reshape.dims());
  if (!order) return nullptr;
  Instruction* stored = b.Reshape(transpose.operand(0), Pick(reshape.dims(), *order));
  return b.Clone(reduce, {b.Untranspose(stored, *order), reduce.operand(1)});
}

Instruction* Merge(Instruction& op, Builder& b) {
  constexpr int kMaxBetween = 4;
  if (op.Is(kReduce)) return BringTransposeToReduce(op, b);
  if (!op.Is(kTranspose)) return nullptr;
  const Instruction* inner = op.operand(0);
  std::vector<Type> conversions;
  for (int i = 0; i < kMaxBetween && (inner->Is(kConvert) || inner->Is(kReshape)); ++i) {
    if (inner->Is(kConvert)) conversions.insert(conversions.begin(), inner->type());
    inner = inner->operand(0);
  }
  Instruction* merged = inner->Is(kTranspose) ? MergeAcrossReshape(op, *inner, b) : nullptr;
  if (merged == nullptr) return nullptr;
  for (const Type type : conversions) merged = b.Convert(merged, type);
  return merged;
}

// The elementwise ops that follow from it and from scalars alone, if their results take fewer
// bytes. A reduction to one number takes none, since it can have its operand in any order.
absl::flat_hash_set<const Instruction*> ShrinkingFollowers(const Instruction& transpose,
                                                           const Computation& computation,
                                                           const InstructionMap<Arrays>& users) {
  constexpr size_t kMaxFollowers = 96;
  absl::flat_hash_set<const Instruction*> members = {&transpose};
  const auto is_known = [&](const Instruction* x) {
    return members.contains(x) || (x->Is(kBroadcast) && x->dimensions().empty());
  };
  std::vector<const Instruction*> found = {&transpose};
  for (size_t i = 0; i < found.size() && i < kMaxFollowers; ++i) {
    for (const Instruction* user : users.at(found[i])) {
      if (IsElementwise(user->opcode) && absl::c_all_of(user->operands, is_known) &&
          members.insert(user).second)
        found.push_back(user);
    }
  }
  const auto takes_any_order = [&](const Instruction* user) {
    return members.contains(user) ||
           (user->Is(kReduce) && user->operands.size() == 2 && user->shape.rank() == 0);
  };
  int64_t bytes = 0;
  for (const Instruction* op : found) {
    if (op == computation.root() || !absl::c_all_of(users.at(op), takes_any_order))
      bytes += op->shape.bytes();
  }
  members.erase(&transpose);
  return bytes < transpose.shape.bytes() ? members : absl::flat_hash_set<const Instruction*>();
}

}  // namespace

absl::StatusOr<bool> SinkMatrixTransposes(Module& module) {
  absl::flat_hash_set<const Instruction*> turned;
  for (const Computation* computation : module.ScheduledComputations()) {
    const auto users = UsersOf(*computation);
    for (const Instruction* op : computation->instructions()) {
      if (op->Is(kTranspose) && op->shape.rank() == 2)
        turned.merge(ShrinkingFollowers(*op, *computation, users));
    }
  }
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
    if (!turned.contains(&op)) return nullptr;
    Instruction copy = op;
    copy.shape = {op.type(), {op.dims()[1], op.dims()[0]}};
    for (Instruction*& operand : copy.operands) operand = b.Transpose(operand, {1, 0});
    return b.Transpose(b.Emit(std::move(copy)), {1, 0});
  });
}

absl::StatusOr<bool> MergeSeparatedTransposes(Module& module) {
  return RewriteScheduled(module, Merge);
}

}  // namespace fusor
