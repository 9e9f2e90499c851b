#pragma once

#include "ir/module.h"

namespace fusor {

// A matrix is transposed after the work that makes it smaller, such as scaling to 8 bits. That work
// may then be shared with the matrix as it lies.
absl::StatusOr<bool> SinkMatrixTransposes(Module& module);

// Two transposes with conversions or reshapes between them become one, and often none. A
// reduction counts as the second, since it takes any order. Run it after AssignLayouts, which goes
// by where the transposes are.
absl::StatusOr<bool> MergeSeparatedTransposes(Module& module);

}  // namespace fusor
