#pragma once

#include <vector>

#include "compiler/backends/fusion_view.h"
#include "compiler/fusion/seeds.h"
#include "compiler/options.h"

namespace fusor {

// One step of the schedule: a fusion, or an instruction that stays as it is.
struct Group {
  const Instruction* unfused = nullptr;
  FusionView view;
  // Why the fusion holds what it does, and no more.
  std::vector<std::string> reasons;
};

// Starts from one kernel for each root, and merges producers with consumers, and siblings with one
// another, wherever the best offer for the merged kernel is lower. Returns an order to run in.
absl::StatusOr<std::vector<Group>> GroupIntoKernels(const Computation& computation,
                                                    const Seeds& seeds,
                                                    const CompileOptions& options);

}  // namespace fusor
