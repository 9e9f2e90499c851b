// Plans are values: a planner ranks them from shapes and a device description, the autotuner may
// time a few, and an emitter turns one into IR.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "compiler/backends/generated/plan/bundle_plan.h"
#include "compiler/backends/generated/plan/in_place_plans.h"
#include "compiler/backends/generated/plan/loop_plan.h"
#include "compiler/backends/generated/plan/reduction_plan.h"
#include "runtime/device_description.h"

namespace fusor {

using KernelPlan = std::variant<LoopPlan, ReductionPlan, ScatterPlan, SortPlan, BundlePlan>;

struct Candidate {
  KernelPlan plan;
  double estimated_us;
};

std::string ToString(const KernelPlan& plan);

// At least one plan, the most promising first; or the reason why the view cannot be one kernel.
absl::StatusOr<std::vector<Candidate>> PlanKernel(const FusionView& view,
                                                  const DeviceDescription& device);

// Up to `count` promising candidates, chosen to differ: the estimates' errors go with the kind of
// plan, so near twins of the best one teach the autotuner little.
std::vector<Candidate> Shortlist(const std::vector<Candidate>& ranked, int count);

}  // namespace fusor
