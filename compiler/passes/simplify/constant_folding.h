#pragma once

#include "ir/module.h"

namespace fusor {

// Evaluates instructions whose operands are constants, unless the result would be large or slow to
// compute, and turns a constant with one repeated value into a broadcast.
absl::StatusOr<bool> FoldConstants(Module& module);

}  // namespace fusor
