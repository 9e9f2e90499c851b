#pragma once

#include "ir/module.h"

namespace fusor {

// Makes equal instructions, and equal called computations, one. Leaves the others dead.
absl::StatusOr<bool> MergeCommonSubexpressions(Module& module);

}  // namespace fusor
