#pragma once

#include "compiler/passes/products/products.h"

namespace fusor {

// Replaces the dots that `is_taken` accepts by matmuls, with the transposes and reshapes that they
// need around them.
absl::StatusOr<bool> CanonicalizeDots(Module& module, const CompileOptions& options,
                                      ProductFilter is_taken);

}  // namespace fusor
