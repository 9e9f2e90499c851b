#pragma once

#include "absl/status/statusor.h"
#include "compiler/backends/generated/codegen/emitted_kernel.h"
#include "compiler/backends/generated/plan/in_place_plans.h"

namespace fusor {

// The output must already hold the target, and only the updated elements are written.
absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const ScatterPlan& plan);
// Adds its blocks to a bundle's.
absl::Status EmitPart(const FusionView& view, const ScatterPlan& plan,
                      absl::Span<const int> arguments, EmittedKernel& bundle);

}  // namespace fusor
