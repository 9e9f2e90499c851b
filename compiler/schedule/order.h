#pragma once

#include "ir/module.h"

namespace fusor {

// Reorders the fused entry to need less memory. A step that frees as much as it takes runs as soon
// as it can, and one that reads only arguments as late; the rest keep their order.
absl::StatusOr<bool> OrderForMemory(Module& module);

}  // namespace fusor
