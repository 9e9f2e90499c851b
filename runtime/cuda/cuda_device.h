#pragma once

#include <memory>

#include "runtime/cuda/cuda_stream.h"

namespace fusor {

// Opens a GPU in its primary context, which frameworks in the same process share.
absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int ordinal = 0, bool makes_current = true);

// Tells devices apart.
const void* CurrentCudaContext();

}  // namespace fusor
