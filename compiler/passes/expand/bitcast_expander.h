#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Rewrites each bitcast-convert between types of different widths with shifts, least significant
// part first. Later passes may then treat bitcast-convert as elementwise.
absl::StatusOr<bool> ExpandResizingBitcasts(Module& module);

}  // namespace fusor
