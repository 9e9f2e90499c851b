#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Replaces scatter and dynamic-update-slice by scatter-runs on flat arrays. Updates that may
// collide are first sorted by their place, so one thread applies each place's, in order and with no
// atomics.
absl::StatusOr<bool> ExpandScatters(Module& module);

}  // namespace fusor
