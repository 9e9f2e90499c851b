#pragma once

#include "ir/module.h"

namespace fusor {

// Each result needs a buffer of its own, and a model's unused parameters all have the same zeros
// for a gradient. This gives each repeat of a broadcast its own instruction, which can share a
// launch with others where a copy could not. Must follow the last CSE.
absl::StatusOr<bool> SeparateRepeatedResults(Module& module);

}  // namespace fusor
