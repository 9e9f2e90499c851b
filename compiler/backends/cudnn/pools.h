#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Replaces the reduce-windows and select-and-scatters that are pools by calls into cuDNN, except
// those that it cannot take or would get wrong. Run it once: it leaves them in place as a fallback.
absl::StatusOr<bool> RewritePoolsForCudnn(Module& module);

}  // namespace fusor
