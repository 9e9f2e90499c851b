#pragma once

#include "compiler/schedule/streams.h"
#include "compiler/thunks/thunk_emitter.h"
#include "compiler/tuning/tuner.h"

namespace fusor {

struct CompiledSteps {
  Implementations chosen;
  // For each of the chosen programs.
  std::vector<StepCost> costs;
  // What the tuner decided against the estimates, for people to read.
  std::vector<std::string> notes;
};

// For each fusion of an optimized module: collects the backends' offers, compiles those that the
// tuner wants to see, and keeps the one that it chooses.
absl::StatusOr<CompiledSteps> CompileSteps(const Module& module, const PlanContext& context,
                                           Tuner& tuner);

}  // namespace fusor
