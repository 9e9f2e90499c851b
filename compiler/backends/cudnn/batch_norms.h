#pragma once

#include "ir/module.h"

namespace fusor {

// Replaces the batch-norm opcodes by calls into cuDNN, except those that it cannot take.
absl::StatusOr<bool> RewriteBatchNormsForCudnn(Module& module);

}  // namespace fusor
