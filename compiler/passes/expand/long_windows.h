#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Rewrites a reduce-window whose long windows mostly overlap, such as a running sum, so that its
// work no longer grows with the window. If the function is not one known opcode, this relies on
// HLO's rule that the initial value is its identity.
absl::StatusOr<bool> ScanLongWindows(Module& module);

}  // namespace fusor
