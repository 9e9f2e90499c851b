#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Replaces each scan. A running sum, product or extreme becomes a reduce-window, and any other a
// loop.
absl::StatusOr<bool> ExpandScans(Module& module);

}  // namespace fusor
