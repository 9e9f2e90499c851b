#pragma once

#include "ir/module.h"

namespace fusor {

// Gives cuDNN the batch norms that it can take.
absl::StatusOr<bool> ClaimBatchNorms(Module& module);

}  // namespace fusor
