#pragma once

#include "ir/module.h"

namespace fusor {

// Two transposes with conversions or reshapes between them become one, and often none. Run it
// after AssignLayouts, which goes by where the transposes are.
absl::StatusOr<bool> MergeSeparatedTransposes(Module& module);

}  // namespace fusor
