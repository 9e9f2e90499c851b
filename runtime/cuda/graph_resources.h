// What a caller's CUDA graph needs for as long as it exists.
#pragma once

#include <memory>

#include "runtime/cuda/driver.h"

namespace fusor {

// The graph and its instantiations share the resource. It belongs to the current context.
absl::Status HoldInGraph(CUgraph graph, std::shared_ptr<void> resource);

// CUDA lets go of a resource on a thread that must not call it, so the freeing is left to this.
void FreeReleasedResources(CUcontext current);

}  // namespace fusor
