// A bundle is a fusion of independent fusions without reductions. Each takes a range of the blocks.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "compiler/backends/generated/plan/in_place_plans.h"
#include "compiler/backends/generated/plan/loop_plan.h"

namespace fusor {

struct BundlePlan {
  std::string ToString() const;
  bool operator==(const BundlePlan&) const = default;

  // One for each output of the bundle's view. They all have the same number of threads.
  std::vector<std::variant<LoopPlan, ScatterPlan>> parts;
};

inline bool IsBundle(const FusionView& view) { return view.outputs[0]->Is(Opcode::kFusion); }

// Where a part's inputs and then its outputs are among the arguments of the bundle's kernel.
std::vector<int> ArgumentsOfPart(const FusionView& bundle, size_t part);

}  // namespace fusor
