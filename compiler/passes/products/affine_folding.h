#pragma once

#include "ir/module.h"

namespace fusor {

// Turns the scales and shifts that follow a product, such as a batch norm's, into scaled weights
// and one bias, which is all that a library's kernels can apply. It does so only where the result
// has to be stored, so that a whole kernel may go.
absl::StatusOr<bool> FoldAffineSteps(Module& module);

}  // namespace fusor
