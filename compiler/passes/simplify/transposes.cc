#include "compiler/passes/simplify/transposes.h"

#include <optional>

#include "absl/algorithm/container.h"
#include "compiler/passes/pass.h"

namespace fusor {
namespace {

using enum Opcode;

// Both shapes in the fewest dimensions that each of theirs is a run of.
struct Refinement {
  static std::optional<Refinement> Of(const Dims& first, const Dims& second);

  // The refined dimensions, in the order that a transpose of one shape puts them.
  Dims Spread(int shape, const Dims& order) const {
    Dims spread;
    for (const int64_t d : order) spread = Joined(spread, runs[shape][d]);
    return spread;
  }

  Dims dims;
  std::array<std::vector<Dims>, 2> runs;
};

std::optional<Refinement> Refinement::Of(const Dims& first, const Dims& second) {
  Refinement refined = {{}, {std::vector<Dims>(first.size()), std::vector<Dims>(second.size())}};
  std::array left = {first, second};
  for (std::array<size_t, 2> next = {};;) {
    for (const int i : {0, 1}) {
      while (next[i] < left[i].size() && left[i][next[i]] == 1) ++next[i];
    }
    if (next[0] == first.size()) return refined;
    const auto [smaller, larger] = std::minmax({left[0][next[0]], left[1][next[1]]});
    if (smaller == 0 || larger % smaller != 0 || std::ssize(refined.dims) == kMaxRank)
      return std::nullopt;
    for (const int i : {0, 1}) {
      refined.runs[i][next[i]].push_back(std::ssize(refined.dims));
      left[i][next[i]] /= smaller;
    }
    refined.dims.push_back(smaller);
  }
}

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
