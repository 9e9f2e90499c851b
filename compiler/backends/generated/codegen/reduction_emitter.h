#pragma once

#include "compiler/backends/generated/codegen/emitted_kernel.h"
#include "compiler/backends/generated/plan/reduction_plan.h"

namespace fusor {

absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const ReductionPlan& plan);

}  // namespace fusor
