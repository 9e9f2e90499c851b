#pragma once

#include "ir/module.h"

namespace fusor {

// A model has small kernels for each of its parameters, which convert it on the way in and update
// it on the way out. This merges them into bundles: fusions of independent fusions, which share one
// launch. Neighbours in the entry's order go together. The result needs ordering again.
absl::StatusOr<bool> BundleSmallKernels(Module& module);

}  // namespace fusor
