#pragma once

#include "absl/status/statusor.h"
#include "compiler/backends/generated/codegen/emitted_kernel.h"
#include "compiler/backends/generated/plan/bundle_plan.h"

namespace fusor {

absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const BundlePlan& plan);

}  // namespace fusor
