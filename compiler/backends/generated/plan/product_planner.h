#pragma once

#include "compiler/backends/generated/plan/kernel_plan.h"

namespace fusor {

// Every plan that fits the device, in no order.
std::vector<EstimatedPlan> PlanProduct(const FusionView& view, const ProductDomain& domain,
                                       const DeviceDescription& device);

}  // namespace fusor
