#pragma once

#include "compiler/backends/generated/codegen/emitted_kernel.h"
#include "compiler/backends/generated/plan/loop_plan.h"

namespace fusor {

absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const LoopPlan& plan);
// Adds its blocks to a bundle's.
absl::Status EmitPart(const FusionView& view, const LoopPlan& plan, absl::Span<const int> arguments,
                      EmittedKernel& bundle);

}  // namespace fusor
