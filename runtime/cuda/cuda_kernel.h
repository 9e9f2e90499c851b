#pragma once

#include <memory>

#include "runtime/cuda/driver.h"
#include "runtime/device.h"

namespace fusor {

// Into the current context.
absl::StatusOr<std::unique_ptr<LoadedKernel>> LoadCudaKernel(const proto::Kernel& kernel);
// For the runtime's own few kernels. It serves every context, and is never unloaded.
absl::StatusOr<CUkernel> LoadPtxKernel(const char* ptx, const char* name);

}  // namespace fusor
