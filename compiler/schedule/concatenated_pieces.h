#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// A DenseNet keeps each layer's input for its gradient, and each is a piece of the next. Where the
// fused entry holds both an array and a concatenation of it through its peak, this has the later
// kernels read the concatenation, so that the piece can be freed.
absl::StatusOr<bool> ReadPiecesFromConcatenations(Module& module);

}  // namespace fusor
