#pragma once

#include "ir/module.h"

namespace fusor {

// Rewrites each `fft` as products with small matrices, in O(n log n) for any length.
absl::StatusOr<bool> ExpandFourierTransforms(Module& module);

}  // namespace fusor
