#pragma once

#include "compiler/codegen/emitted_kernel.h"
#include "compiler/plan/loop_plan.h"

namespace fusor {

absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const LoopPlan& plan);

}  // namespace fusor
