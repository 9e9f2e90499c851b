#pragma once

#include "ir/module.h"

namespace fusor {

// A row that varies only by where `iota == label` holds has two values, so its sum needs no loop.
// The gradient of a cross entropy has such a sum over every logit.
absl::StatusOr<bool> SolveOneHotSums(Module& module);

}  // namespace fusor
