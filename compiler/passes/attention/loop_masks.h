#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// JAX computes an attention's mask before the loop that uses it. This moves it into the body, where
// its shape can be seen and it need not be stored.
absl::StatusOr<bool> SinkMasksIntoLoops(Module& module);

}  // namespace fusor
