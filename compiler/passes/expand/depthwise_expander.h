#pragma once

#include "compiler/options.h"
#include "ir/module.h"

namespace fusor {

// A depthwise convolution sums nothing across channels, so it is bound by memory, like a pool. This
// spells out its few taps, and those of its gradients, as products of shifted arrays, which fuse.
absl::StatusOr<bool> ExpandDepthwiseConvolutions(Module& module, const CompileOptions& options);

}  // namespace fusor
