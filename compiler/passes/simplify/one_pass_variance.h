#pragma once

#include "ir/module.h"

namespace fusor {

// Finds sum((x - mean(x))^2), however the mean is reshaped and broadcast, and computes both sums
// with one `moments`, which is as accurate and reads x once.
absl::StatusOr<bool> MakeVarianceOnePass(Module& module);

}  // namespace fusor
