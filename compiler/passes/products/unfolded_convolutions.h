// A convolution as one matrix product. It moves a copy of one image for each tap, so it pays only
// where a library's own kernels are poor, as for dilations that are about as large as the image.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "ir/builder.h"

namespace fusor {

// The size of the array that holds those copies. Nothing if `op` is not a conv with this form.
std::optional<double> UnfoldedBytes(const Instruction& op);

absl::StatusOr<Instruction*> UnfoldConvolution(const Instruction& op, Builder& b);

}  // namespace fusor
