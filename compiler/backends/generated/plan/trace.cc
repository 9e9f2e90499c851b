#include "compiler/backends/generated/plan/trace.h"

#include "compiler/backends/costs.h"
#include "compiler/index/access.h"

namespace fusor {

void Trace::Visit(const Instruction* op, const Index& index, double repeats) {
  if (overflowed() || !visited_.emplace(op, index).second) return;
  if (view_.IsInput(op)) return loads_.push_back({op, index, repeats});
  if (op->kind() == OpKind::kReduction || op->kind() == OpKind::kProduct)
    return reduction_reads_.push_back({op, index, repeats});

  if (ScattersLanes(*op, index)) {
    for (int lane = 0; lane < lanes_; ++lane) Visit(op, AtLane(index, lane), repeats);
    return;
  }
  int64_t loop_trips = 1;
  size_t accesses = 0;
  ForEachAccess(*op, index, variables_, [&](const Access& access, int64_t trips) {
    ++accesses;
    loop_trips = std::max(loop_trips, trips);
    conditions_.insert(access.guard.conditions().begin(), access.guard.conditions().end());
    Visit(access.operand, access.index, repeats * static_cast<double>(trips));
  });
  if (IsElementwise(op->opcode) && accesses < op->operands.size()) return;  // It passes one on.
  const int lanes = UsesLane(index) ? lanes_ : 1;
  const bool packs_pairs = lanes > 1 && ByteWidth(op->type()) == 2;
  const double cost = InstructionCost(*op) * lanes / (packs_pairs ? 2 : 1);
  instructions_ += cost * repeats;
  code_size_ += cost / static_cast<double>(loop_trips);
}

}  // namespace fusor
