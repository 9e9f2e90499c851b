#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// The gradient of a recurrent layer adds a shallow product to a whole matrix on every trip. This
// has the loop stack the products' operands instead, for one deep product after it.
absl::StatusOr<bool> MoveSummedProductsOutOfLoops(Module& module);

}  // namespace fusor
