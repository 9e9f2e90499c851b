#pragma once

#include "absl/functional/function_ref.h"
#include "compiler/schedule/alias_analysis.h"

namespace fusor {

struct StepCost {
  double microseconds = 0;
  // Two cooperative kernels at once could each hold half of the device, and wait for ever.
  bool needs_whole_device = false;
};

// Keeps the critical path on stream 0, and moves the short steps beside it to other streams if they
// add up to enough. Returns only those.
InstructionMap<int> AssignStreams(const AliasAnalysis& flow,
                                  absl::FunctionRef<StepCost(const Instruction&)> cost_of);

}  // namespace fusor
