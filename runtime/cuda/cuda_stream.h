#pragma once

#include <memory>

#include "runtime/device.h"

namespace fusor {

// On the current device.
absl::StatusOr<std::unique_ptr<Stream>> CreateCudaStream();

// A stream that someone else created on an open device and still owns.
std::unique_ptr<Stream> BorrowCudaStream(void* handle);

}  // namespace fusor
