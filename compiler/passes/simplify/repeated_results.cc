#include "compiler/passes/simplify/repeated_results.h"

#include "absl/container/flat_hash_set.h"
#include "compiler/passes/pass.h"

namespace fusor {

absl::StatusOr<bool> SeparateRepeatedResults(Module& module) {
  const Instruction* root = module.entry().root();
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
    if (&op != root || !op.Is(Opcode::kTuple)) return nullptr;
    Arrays results = op.operands;
    absl::flat_hash_set<const Instruction*> seen;
    for (Instruction*& result : results) {
      if (result->Is(Opcode::kBroadcast) && !seen.insert(result).second)
        result = b.Clone(*result, result->operands);
    }
    return results == op.operands ? nullptr : b.Tuple(results);
  });
}

}  // namespace fusor
