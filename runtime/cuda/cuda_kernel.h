#pragma once

#include <memory>

#include "runtime/device.h"

namespace fusor {

// Into the current context.
absl::StatusOr<std::unique_ptr<LoadedKernel>> LoadCudaKernel(const proto::Kernel& kernel);

}  // namespace fusor
