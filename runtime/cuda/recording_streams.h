#pragma once

#include "runtime/cuda/driver.h"

namespace fusor {

// A new stream of the current device to record a graph on, which the caller owns.
//
// While a stream of a context is being recorded, no thread may wait for that context, as a logger's
// `torch.cuda.synchronize()` does. So this one belongs to a green context that has the whole
// device.
absl::StatusOr<CUstream> CreateRecordingStream();

}  // namespace fusor
