#pragma once

#include <memory>

#include "runtime/device.h"

namespace fusor {

// Opens a GPU in its primary context, which frameworks in the same process share.
absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int ordinal = 0);

// A stream that someone else created on an open device and still owns.
std::unique_ptr<Stream> BorrowCudaStream(void* handle);

}  // namespace fusor
