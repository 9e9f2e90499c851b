#pragma once

#include "ir/module.h"

namespace fusor {

// Gives cuDNN the calls to `lrn` and `lrn_grad` that it can take.
absl::StatusOr<bool> ClaimLrns(Module& module);

}  // namespace fusor
