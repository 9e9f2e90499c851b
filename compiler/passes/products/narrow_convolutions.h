#pragma once

#include "ir/module.h"

namespace fusor {

// Tensor cores take channels 8 at a time, so a network's first layer, with 3, wastes most of them.
// This turns the taps along the last spatial dimension of such a conv into channels:
// 7x7 taps of 3 channels become 7x1 of 21, padded to 24.
absl::StatusOr<bool> WidenNarrowConvolutions(Module& module);

}  // namespace fusor
