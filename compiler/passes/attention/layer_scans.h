// A scan over layers stacks each one's attention weights for the loop that computes the gradient.
// Only with both loops unrolled do an attention and its gradient meet, so that they can be fused.
#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

absl::StatusOr<bool> UnrollLayerScans(Module& module);

// Once positions are constants: a read of a stack is what was written there, and a stack that is
// written in full is a concatenation.
absl::StatusOr<bool> DissolveStacks(Module& module);

}  // namespace fusor
