#pragma once

#include "ir/module.h"

namespace fusor {

// A model has small kernels for each of its parameters, which convert it on the way in and update
// it on the way out. A scan has one for each array that a trip saves. This merges them into
// bundles: fusions of independent fusions, which share one launch. Neighbours in the order go
// together. The entry needs ordering again.
absl::StatusOr<bool> BundleSmallKernels(Module& module);

}  // namespace fusor
