// Plans are values: a planner ranks them from shapes and a device description, the autotuner may
// time a few, and an emitter turns one into IR.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "compiler/backends/fitted.h"
#include "compiler/backends/generated/plan/bundle_plan.h"
#include "compiler/backends/generated/plan/in_place_plans.h"
#include "compiler/backends/generated/plan/loop_plan.h"
#include "compiler/backends/generated/plan/product_plan.h"
#include "compiler/backends/generated/plan/reduction_plan.h"
#include "runtime/device_description.h"

namespace fusor {

using KernelPlan =
    std::variant<LoopPlan, ReductionPlan, ScatterPlan, SortPlan, BundlePlan, ProductPlan>;

struct EstimatedPlan {
  KernelPlan plan;
  double estimated_us;
  // What the estimate was made from, for a loop, a reduction or a product.
  fitted::TimeTerms terms;
};

std::string ToString(const KernelPlan& plan);
// The choices that make a plan what it is.
Dims TraitsOf(const KernelPlan& plan);

// At least one plan, the most promising first; or the reason why the view cannot be one kernel.
absl::StatusOr<std::vector<EstimatedPlan>> PlanKernel(const FusionView& view,
                                                      const DeviceDescription& device);

}  // namespace fusor
