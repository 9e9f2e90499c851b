#pragma once

#include <set>
#include <utility>

#include "compiler/plan/kernel_plan.h"
#include "compiler/target/stage.h"
#include "proto/executable.pb.h"

namespace fusor {

struct CompiledKernel {
  // Short of Stage::kImage, its image is text.
  proto::Kernel kernel;
  int64_t scratch_bytes = 0;
  int64_t barrier_bytes = 0;
  // See ElementwiseOverwrites.
  std::set<std::pair<int, int>> overwrites;
};

absl::StatusOr<CompiledKernel> CompileKernel(const Computation& fused, const KernelPlan& plan,
                                             const DeviceDescription& device,
                                             Stage stage = Stage::kImage);

}  // namespace fusor
