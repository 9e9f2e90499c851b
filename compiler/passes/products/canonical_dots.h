#pragma once

#include "compiler/passes/products/products.h"

namespace fusor {

// Replaces the dots that `is_taken` accepts by matmuls. Each takes its operands as they lie and
// gives its result as its user wants it, so that later passes can cancel the transposes around it.
// A large one has its rows padded to whole vectors.
absl::StatusOr<bool> CanonicalizeDots(Module& module, const CompileOptions& options,
                                      ProductFilter is_taken);

}  // namespace fusor
