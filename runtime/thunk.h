#pragma once

#include "runtime/device.h"

namespace fusor {

// One step of an executable. Its constructor does all the set-up, so Enqueue only enqueues.
class Thunk {
 public:
  virtual ~Thunk() = default;

  // `buffers` holds the addresses of the thunk's inputs, then its outputs, then its scratch.
  virtual absl::Status Enqueue(Stream& stream, absl::Span<void* const> buffers) = 0;
};

}  // namespace fusor
