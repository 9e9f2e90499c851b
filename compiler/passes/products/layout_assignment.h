#pragma once

#include "ir/module.h"

namespace fusor {

// A conv has channels last, so a graph in another order has transposes around each. One from
// PyTorch has them at its arguments and results too, and wherever an image becomes a matrix. This
// reorders the dimensions of whole regions between those, wherever that leaves fewer elements to
// transpose. Later passes cancel the transposes that meet.
absl::StatusOr<bool> AssignLayouts(Module& module);

}  // namespace fusor
