#pragma once

#include "absl/status/statusor.h"
#include "compiler/codegen/emitted_kernel.h"
#include "compiler/plan/in_place_plans.h"

namespace fusor {

absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const SortPlan& plan);

}  // namespace fusor
