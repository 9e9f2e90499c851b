#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Replaces softmax(q k) v, and its gradient if the graph has that, by the named ops.
absl::StatusOr<bool> RecognizeAttentions(Module& module);

}  // namespace fusor
