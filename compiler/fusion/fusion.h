#pragma once

#include "compiler/options.h"
#include "ir/module.h"

namespace fusor {

// Fusion merges ops wherever the backends' best offer for the whole is lower than for the parts.
// First each product takes the epilogue that a library could run. Then kernels form around the
// products' operands and results, and merge with one another and with the products.
//
// Afterwards each scheduled computation is in the order that it runs in, and all its arithmetic is
// in fusions. Needs DecomposeForFusion, and no dead code.
absl::StatusOr<bool> Fuse(Module& module, const CompileOptions& options);

}  // namespace fusor
