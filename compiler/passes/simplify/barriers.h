#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// A barrier keeps a checkpoint's second run from merging with its first, or starting early. After
// fusion the order of the steps says both.
absl::StatusOr<bool> RemoveBarriers(Module& module);

}  // namespace fusor
