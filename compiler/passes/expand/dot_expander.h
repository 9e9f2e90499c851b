#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Replaces each dot by a multiply and a sum, which fuse. That is as fast as memory when one operand
// is a vector, and otherwise for what no library takes.
absl::StatusOr<bool> ExpandDots(Module& module);

}  // namespace fusor
