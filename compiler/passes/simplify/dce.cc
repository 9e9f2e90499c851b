#include "compiler/passes/simplify/dce.h"

#include <ranges>

#include "absl/container/flat_hash_set.h"

namespace fusor {

absl::StatusOr<bool> RemoveDeadCode(Module& module) {
  bool changed = false;
  absl::flat_hash_set<const Computation*> called = {&module.entry()};
  for (Computation* computation : module.computations() | std::views::reverse) {
    if (!called.contains(computation)) {
      changed = true;
      continue;
    }
    absl::flat_hash_set<const Instruction*> used = {computation->root()};
    std::vector<Instruction*> live;
    for (Instruction* op : computation->instructions() | std::views::reverse) {
      if (!used.contains(op) && !op->Is(Opcode::kParameter)) continue;
      live.push_back(op);
      used.insert(op->operands.begin(), op->operands.end());
      called.insert(op->callees.begin(), op->callees.end());
    }
    changed |= live.size() != computation->instructions().size();
    computation->Keep({live.rbegin(), live.rend()});
  }
  module.RemoveComputationsIf(
      [&](const Computation& computation) { return !called.contains(&computation); });
  return changed;
}

}  // namespace fusor
