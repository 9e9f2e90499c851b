#pragma once

#include "absl/status/statusor.h"
#include "compiler/backends/generated/codegen/emitted_kernel.h"
#include "compiler/backends/generated/plan/product_plan.h"

namespace fusor {

absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const ProductPlan& plan);

}  // namespace fusor
