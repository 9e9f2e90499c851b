#pragma once

#include "ir/module.h"

namespace fusor {

// Marks the instructions that may take the GPU's approximations, by what reads them. That is
// settled before fusion, so a value that several kernels compute has the same bits in each.
absl::StatusOr<bool> MarkApproximations(Module& module);

}  // namespace fusor
