#pragma once

#include "compiler/backends/backend.h"

namespace fusor {

// Every convolution that cuDNN can express, except tiny ones that nobody asked it for.
bool TakesConvolution(Module& module, const Instruction& op, const CompileOptions& options);

// For a conv and its epilogue.
absl::StatusOr<Candidate> OfferConvolution(const FusionView& view, const DeviceDescription& device);

}  // namespace fusor
