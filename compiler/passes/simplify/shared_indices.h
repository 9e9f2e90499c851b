#pragma once

#include "ir/module.h"

namespace fusor {

// Where a gather or scatter has the same indices all along a batch dimension, makes that dimension
// part of the window. `torch.gather` can move whole rows only by repeating their indices, and its
// gradient would sort a key for each element.
absl::StatusOr<bool> WidenWindowsOverSharedIndices(Module& module);

}  // namespace fusor
