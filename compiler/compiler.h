// The compiler's entry point:
//
//   module -> HLO passes and fusion -> plans -> MLIR -> LLVM -> machine code -> buffers and thunks
#pragma once

#include <functional>
#include <vector>

#include "compiler/options.h"
#include "compiler/plan/kernel_plan.h"
#include "compiler/target/stage.h"
#include "proto/executable.pb.h"

namespace fusor {

// Picks one of a fusion's candidates, which come best first. The autotuner is one.
using PlanChooser = std::function<absl::StatusOr<KernelPlan>(const Instruction& fusion,
                                                             const std::vector<Candidate>&)>;

// Optimizes `module` in place and compiles it. Without a chooser, the best estimate wins. Short of
// Stage::kImage, the kernels hold that stage's text and cannot run.
absl::StatusOr<proto::Executable> Compile(Module& module, const CompileOptions& options,
                                          const PlanChooser& choose = nullptr,
                                          Stage stage = Stage::kImage);

}  // namespace fusor
