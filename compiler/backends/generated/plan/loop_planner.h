#pragma once

#include <vector>

#include "compiler/backends/generated/plan/kernel_plan.h"

namespace fusor {

// Every plan that a short search visited, unsorted. Empty if even the smallest is too long.
std::vector<EstimatedPlan> PlanLoop(const FusionView& view, const LoopDomain& domain,
                                    const DeviceDescription& device);

}  // namespace fusor
