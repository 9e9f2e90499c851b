#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Replaces cholesky and triangular-solve by loops that finish one column or row on each trip, and
// subtract its share from the rest of every matrix in the batch.
absl::StatusOr<bool> ExpandTriangularOps(Module& module);

}  // namespace fusor
