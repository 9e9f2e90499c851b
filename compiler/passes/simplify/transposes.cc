#include "compiler/passes/simplify/transposes.h"

#include <optional>

#include "absl/algorithm/container.h"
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

Instruction* Merge(Instruction& op, Builder& b) {
  constexpr int kMaxBetween = 4;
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

}  // namespace

absl::StatusOr<bool> MergeSeparatedTransposes(Module& module) {
  return RewriteScheduled(module, Merge);
}

}  // namespace fusor
