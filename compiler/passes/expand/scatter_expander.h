#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Replaces scatter and dynamic-update-slice, with no atomics. Updates that may collide are first
// sorted by their place. Then each place of the target folds its own, or scatter-runs applies them
// to the target where it lies.
absl::StatusOr<bool> ExpandScatters(Module& module);

}  // namespace fusor
