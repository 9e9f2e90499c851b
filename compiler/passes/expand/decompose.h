#pragma once

#include "ir/module.h"

namespace fusor {

// Puts folds in the form that the emitters take: a fold with several results becomes one
// instruction for each, and select-and-scatter becomes window-select and window-scatter. Refuses a
// fold whose function is not plain arithmetic on scalars. Calls must have been inlined.
absl::StatusOr<bool> DecomposeForFusion(Module& module);

}  // namespace fusor
