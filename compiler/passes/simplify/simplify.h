#pragma once

#include "ir/module.h"

namespace fusor {

// Applies algebraic rules that keep every result exact. At its fixed point, only constants,
// parameters and composite opcodes have no elements.
absl::StatusOr<bool> Simplify(Module& module);

}  // namespace fusor
