#pragma once

#include "compiler/options.h"
#include "ir/module.h"

namespace fusor {

// Fusion has two rounds, because a product's operands have to be stored and kernels form around
// that. Both merge ops wherever the backends' best offer for the whole is lower than for the parts.

// Puts each matmul and conv in a fusion, with its epilogue. Leaves dead code.
absl::StatusOr<bool> FuseProducts(Module& module, const CompileOptions& options);

// Afterwards each scheduled computation is in the order that it runs in, and all its arithmetic is
// in fusions. Each new one is a kernel. Needs DecomposeForFusion, and no dead code.
absl::StatusOr<bool> FuseKernels(Module& module, const CompileOptions& options);

}  // namespace fusor
