#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Replaces each map by its function's arithmetic on whole arrays or, if the function does more than
// arithmetic, by a loop over the elements.
absl::StatusOr<bool> ExpandMaps(Module& module);

}  // namespace fusor
