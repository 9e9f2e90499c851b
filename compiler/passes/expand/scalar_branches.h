#pragma once

#include "ir/module.h"

namespace fusor {

// In the functions of folds, scatters and sorts, a conditional runs every branch and selects among
// their results.
absl::StatusOr<bool> FlattenScalarBranches(Module& module);

}  // namespace fusor
