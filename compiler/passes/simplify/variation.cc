#include "compiler/passes/simplify/variation.h"

#include "compiler/index/access.h"

namespace fusor {

using enum Opcode;

Variation::Dimensions Variation::Of(const Instruction& array, int depth) {
  constexpr int kMaxDepth = 32;
  if (depth == kMaxDepth) return Dimensions().set();
  if (const auto found = known_.find(&array); found != known_.end()) return found->second;
  const Dimensions varying = Find(array, depth);
  return known_[&array] = varying;
}

Variation::Dimensions Variation::Find(const Instruction& array, int depth) {
  Dimensions varying;
  if (AsSplat(array)) return varying;
  if (array.Is(kIota)) return varying.set(array.dimensions()[0]);
  const bool moves = array.kind() == OpKind::kMovement && !array.Is(kPad);
  if (!(moves || IsElementwise(array.opcode)) || array.shape.count() == 0) return varying.set();
  if (array.Is(kConcatenate)) varying.set(array.dimensions()[0]);

  Index index;
  for (int d = 0; d < array.shape.rank(); ++d)
    index.push_back(IndexExpr::Variable(d, {0, array.shape.dim(d) - 1}));
  for (const Access& access : OperandAccesses(array, index)) {
    const Dimensions sources = Of(*access.operand, depth + 1);
    for (size_t source = 0; source < access.index.size(); ++source) {
      for (int d = 0; d < array.shape.rank(); ++d) {
        if (sources[source] && access.index[source].Uses(d)) varying.set(d);
      }
    }
  }
  return varying;
}

}  // namespace fusor
