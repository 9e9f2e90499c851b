#pragma once

#include "ir/module.h"

namespace fusor {

// Checks order, parameter numbers and every instruction's shape. Errors name the instruction.
absl::Status Verify(const Module& module);

}  // namespace fusor
