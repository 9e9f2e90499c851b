#pragma once

#include <vector>

#include "compiler/backends/generated/plan/kernel_plan.h"

namespace fusor {

// Every plan that fits the device, unsorted.
std::vector<EstimatedPlan> PlanReduction(const FusionView& view, const ReductionDomain& domain,
                                         const DeviceDescription& device);

}  // namespace fusor
