#pragma once

#include "ir/module.h"

namespace fusor {

// Replaces the batch-norm opcodes by primitives, which fuse with their neighbours.
absl::StatusOr<bool> ExpandBatchNorms(Module& module);

}  // namespace fusor
