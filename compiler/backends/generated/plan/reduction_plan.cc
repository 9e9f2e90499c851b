#include "compiler/backends/generated/plan/reduction_plan.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/index/access.h"
#include "runtime/device_description.h"
#include "support/arithmetic.h"

namespace fusor {

int ReductionPlan::PatchRegisters() const {
  return patch.empty() ? 0 : static_cast<int>(Product(patch)) * lanes;
}

int64_t ReductionPlan::Tiles(const ReductionDomain& domain) const {
  return CeilDiv(domain.groups(), tile_groups(domain));
}

int64_t ReductionPlan::Blocks(const ReductionDomain& domain) const {
  return CeilDiv(Tiles(domain), waves) * splits;
}

int64_t ReductionPlan::Steps(const ReductionDomain& domain) const {
  return CeilDiv(domain.positions(), int64_t{splits} * position_threads * position_lanes(domain));
}

int ReductionPlan::WarpSharers() const {
  return groups_adjacent ? std::max(kWarpSize / group_threads, 1)
                         : std::min(position_threads, kWarpSize);
}

int ReductionPlan::ColumnWidth(const ReductionDomain& domain) const {
  const int64_t share = PowerOfTwoAtLeast(CeilDiv(domain.positions(), Blocks(domain)));
  return static_cast<int>(std::clamp<int64_t>(share, kSectorBytes / 4, threads()));
}

int64_t ReductionPlan::ColumnBytes(const ReductionDomain& domain) const {
  int widest = 0;
  for (const Instruction* fold : domain.column_folds())
    widest = std::max(widest, ByteWidth(AccumulatorType(fold->type())));
  return int64_t{widest} * threads() * lanes;
}

int64_t ReductionPlan::ExchangeBytes(const ReductionDomain& domain) const {
  if (BlockParts() == 1 && splits == 1) return 0;
  int64_t bytes = 0;
  for (const ReductionPass& pass : domain.passes()) {
    for (const Fold& fold : pass.folds) {
      for (const Type type : StateTypes(fold)) {
        // The warps' parts, the block's own total, and the group's result.
        bytes += (BlockParts() + 2) * RoundUp(int64_t{tile_groups(domain)} * ByteWidth(type), 16);
      }
    }
  }
  return bytes;
}

std::string ReductionPlan::ToString() const {
  constexpr std::array kScopes = {"block", "cluster", "grid"};
  const bool in_warp = scope == Scope::kBlock && BlockParts() == 1;
  return absl::StrCat(
      groups_adjacent ? "column" : "row",
      "-reduction scope=", in_warp ? "warp" : kScopes[static_cast<int>(scope)], " splits=", splits,
      " waves=", waves, " lanes=", lanes, " threads=", group_threads, "x", position_threads,
      " resident=", blocks_per_multiprocessor, " unroll=", unroll, " kept=", register_steps, "+",
      shared_steps, patch.empty() ? "" : " patch=", absl::StrJoin(patch, "x"));
}

std::vector<Type> StateTypes(const Fold& fold) {
  const Instruction& op = *fold[0];
  if (op.Is(Opcode::kMoments)) return {op.type(), op.type(), op.type()};
  std::vector<Type> types;
  for (const Instruction* array : FoldedOperands(op))
    types.push_back(AccumulatorType(array->type()));
  return types;
}

int KeptBytes(const ReductionDomain& domain, int lanes) {
  int bytes = 0;
  for (const Instruction* value : domain.kept()) bytes += lanes * ByteWidth(value->type());
  return bytes * static_cast<int>(domain.position_elements());
}

}  // namespace fusor
