#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Claims each dot of 8-bit floats, which may first be widened and multiplied by a scalar.
absl::StatusOr<bool> ClaimScaledProducts(Module& module);

}  // namespace fusor
