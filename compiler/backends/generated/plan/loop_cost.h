#pragma once

#include <optional>

#include "compiler/backends/fitted.h"
#include "compiler/backends/generated/plan/loop_plan.h"
#include "runtime/device_description.h"

namespace fusor {

struct LoopCost {
  fitted::TimeTerms terms;
  // Machine instructions in the kernel, which is what compile time follows.
  double code_size;
};

// Traces one thread, and plays its accesses out over one block to see how they coalesce and what
// the cache shares. Gives nothing if the code would be too long to compile.
std::optional<LoopCost> EstimateLoop(const FusionView& view, const LoopDomain& domain,
                                     const LoopPlan& plan, const DeviceDescription& device);

}  // namespace fusor
