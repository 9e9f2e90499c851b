#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Where a large array that one kernel makes from the arguments only waits through the arena's peak,
// its later readers get a second run of that kernel. The entry must be in its final order.
absl::StatusOr<bool> RematerializeAcrossPeak(Module& module);

}  // namespace fusor
