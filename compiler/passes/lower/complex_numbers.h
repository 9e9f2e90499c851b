#pragma once

#include "ir/module.h"

namespace fusor {

bool HasComplexNumbers(const Module& module);

// Splits each complex array into two real ones, so that no later pass or emitter knows the type.
// The entry and callbacks still take and give the same bytes, as [elements, 2]. Calls, maps,
// transforms and triangular ops must have been expanded.
absl::StatusOr<bool> SplitComplexNumbers(Module& module);

}  // namespace fusor
