#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"
#include "runtime/device_description.h"

namespace fusor {

// Replaces sort by the passes of a bitonic network, which sorts the keys along with their
// positions, and by gathers from those positions. Ties go by position, so every sort is stable.
absl::StatusOr<bool> ExpandSorts(Module& module, const DeviceDescription& device);

}  // namespace fusor
