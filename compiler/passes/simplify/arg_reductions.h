#pragma once

#include "ir/module.h"

namespace fusor {

// The function of an argmax prefers its first argument among NaNs, and a parallel reduction passes
// them in any order. This makes such a function order its arguments by the position that it keeps.
absl::StatusOr<bool> OrderArgReductions(Module& module);

}  // namespace fusor
