#pragma once

#include "ir/module.h"

namespace fusor {

// Turns a product with a converted pred into a select, so that a masked NaN or infinity gives 0.
// XLA does so, and masked losses rely on it. Calls must have been inlined, and no constant folded.
absl::StatusOr<bool> RewriteMaskProducts(Module& module);

}  // namespace fusor
