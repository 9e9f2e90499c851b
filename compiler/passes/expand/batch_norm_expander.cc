#include "compiler/passes/expand/batch_norm_expander.h"

#include "compiler/passes/pass.h"
#include "ops/batch_norm.h"

namespace fusor {

absl::StatusOr<bool> ExpandBatchNorms(Module& module) {
  return RewriteScheduled(module, [](Instruction& op, Builder& b) {
    return std::holds_alternative<BatchNorm>(op.attributes) ? ExpandBatchNorm(b, op) : nullptr;
  });
}

}  // namespace fusor
