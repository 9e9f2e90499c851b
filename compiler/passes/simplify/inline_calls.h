#pragma once

#include "ir/module.h"

namespace fusor {

// Afterwards there is no call instruction.
absl::StatusOr<bool> InlineCalls(Module& module);

}  // namespace fusor
