#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Replaces rng-bit-generator by the arithmetic of Threefry or Philox, with XLA's bits.
absl::StatusOr<bool> ExpandRandomBits(Module& module);

}  // namespace fusor
