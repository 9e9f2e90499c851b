#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Where a product reads a padded copy of a computed array, makes the array's other readers take
// their part of that copy. The array itself is then never stored.
absl::StatusOr<bool> SharePaddedOperands(Module& module);

}  // namespace fusor
