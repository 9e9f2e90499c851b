#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Pads the narrow groups of a conv with zeros, to a power of two channels. A library has one kernel
// for all such groups. Other widths it pads by itself, several times more slowly, or runs in turn.
absl::StatusOr<bool> WidenConvolutionGroups(Module& module);

}  // namespace fusor
