#pragma once

#include "ir/module.h"

namespace fusor {

// Turns each custom call to fusor.callback into a `callback`. Those with effects pass a scalar,
// the turn, from each to the next, through loops and branches, and out as the entry's last result.
// So no later pass can drop, repeat or reorder one.
absl::StatusOr<bool> LowerCallbacks(Module& module);

}  // namespace fusor
