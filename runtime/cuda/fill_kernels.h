#pragma once

#include "runtime/cuda/graph_nodes.h"

namespace fusor {

// The libraries clear a few counters before many of their kernels. In a graph, the GPU idles for
// 5 us on each side of such a memset, and not at all between kernels. So this puts a kernel of
// `context` in the place of each small memset, and returns the new nodes by the destroyed ones.
absl::StatusOr<NodeMap> ReplaceMemsetsByKernels(CUgraph graph, CUcontext context);

}  // namespace fusor
