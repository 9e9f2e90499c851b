#pragma once

#include <optional>

#include "compiler/backends/fitted.h"
#include "compiler/backends/generated/plan/coalescing.h"
#include "compiler/backends/generated/plan/reduction_plan.h"
#include "runtime/device_description.h"

namespace fusor {

// What one step of a thread involves, for a given number of lanes.
struct StepProfile {
  // Nothing if the step would be too long to compile.
  static std::optional<StepProfile> Of(const FusionView& view, const ReductionDomain& domain,
                                       int lanes);

  // Over all the passes.
  double instructions = 0;
  double first_pass_loads = 0;
  double first_pass_bytes = 0;
  // In one pass, as by the taps of a window.
  int most_reads_of_an_array = 0;
  // Loaded by later passes when nothing was kept, beyond what they would load anyway.
  double reread_bytes = 0;
  // Loaded by later passes in any case.
  double late_bytes = 0;
  // The most registers that any pass holds for the whole group: its states and per-group values.
  int group_registers = 0;
  int state_words = 0;
  // For the column folds' states, which last for the whole kernel.
  int column_registers = 0;
  // The elements that lie in a sector of their own, because their arrays are transposed.
  double strided_loads = 0;
  // For warps in which 1, 2, 4 and so on threads share a group.
  std::array<Traffic, 6> traffic;
  // Of the arrays with a value for each element.
  int narrowest_element_bytes = 8;
};

fitted::TimeTerms EstimateReduction(const FusionView& view, const ReductionDomain& domain,
                                    const StepProfile& step, const ReductionPlan& plan,
                                    const DeviceDescription& device);

}  // namespace fusor
