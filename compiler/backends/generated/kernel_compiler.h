#pragma once

#include "compiler/backends/generated/plan/kernel_plan.h"
#include "compiler/backends/stage.h"
#include "proto/executable.pb.h"

namespace fusor {

struct CompiledKernel {
  // Short of Stage::kImage, its image is text.
  proto::Kernel kernel;
  int64_t scratch_bytes = 0;
  int64_t barrier_bytes = 0;
};

absl::StatusOr<CompiledKernel> CompileKernel(const Computation& fused, const KernelPlan& plan,
                                             const DeviceDescription& device,
                                             Stage stage = Stage::kImage);

}  // namespace fusor
