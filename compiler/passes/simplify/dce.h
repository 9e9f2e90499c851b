#pragma once

#include "ir/module.h"

namespace fusor {

// Removes the instructions and computations that the result does not need. Parameters stay.
absl::StatusOr<bool> RemoveDeadCode(Module& module);

}  // namespace fusor
