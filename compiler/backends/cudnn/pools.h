#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Gives cuDNN the reduce-windows and select-and-scatters that are pools, except those that it
// cannot take. Run it once: it leaves them in place for the data that cuDNN would get wrong.
absl::StatusOr<bool> ClaimPools(Module& module);

}  // namespace fusor
