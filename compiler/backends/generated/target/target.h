// From a kernel's MLIR to what a device loads. Both targets start from the same IR.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "compiler/backends/generated/codegen/emitted_kernel.h"
#include "compiler/backends/stage.h"

namespace fusor {

// Takes the kernel as far as `stage` for the architecture `arch`, and uses up its MLIR.
absl::StatusOr<std::string> Lower(EmittedKernel& kernel, const std::string& name,
                                  const std::string& arch, Stage stage);

}  // namespace fusor
