#pragma once

#include "runtime/cuda/driver.h"

namespace fusor {

// A new stream of the current device to record a graph on, which the caller owns.
//
// While a stream of a context is being recorded, no thread may wait for that context, as a logger's
// `torch.cuda.synchronize()` does. So this one belongs to a green context that has the whole
// device.
absl::StatusOr<CUstream> CreateRecordingStream();

// The context that a stream's work belongs to, which may be a green one.
absl::StatusOr<CUcontext> ContextOf(CUstream stream);
// A new stream of that same context.
absl::StatusOr<CUstream> CreateStreamBeside(CUstream stream);

// Where a stream that is being recorded stands.
struct CapturePoint {
  static absl::StatusOr<CapturePoint> Of(CUstream stream);

  CUgraph graph = nullptr;
  // What the next node will follow.
  const CUgraphNode* nodes = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  size_t count = 0;
};

}  // namespace fusor
