#pragma once

#include <functional>

#include "ir/module.h"
#include "runtime/device_description.h"

namespace fusor {

// The microseconds that a library takes for a product; infinite if it cannot compute it.
using ProductTimer = std::function<absl::StatusOr<double>(const Instruction&)>;

// Moves the scale, bias, residual and ReLU that follow a product into its library call, where that
// saves a kernel and measures faster. The scale goes into the weights. f32 sums that are about to
// be rounded to their operands' 16 bits are rounded in the call.
absl::StatusOr<bool> FuseEpilogues(Module& module, const DeviceDescription& device,
                                   const ProductTimer& time);

}  // namespace fusor
