#pragma once

#include "runtime/device.h"

namespace fusor {

// One step of an executable. Its constructor does all the set-up, so Enqueue only enqueues.
class Thunk {
 public:
  virtual ~Thunk() = default;

  // `buffers` holds the addresses of the thunk's inputs, then its outputs, then its scratch.
  virtual absl::Status Enqueue(Stream& stream, absl::Span<void* const> buffers) = 0;
  // How many kernels, copies and library calls the last Enqueue made.
  virtual int64_t launches() const { return 1; }
  // How many a recording of it holds. Infinite if it needs the host, and so cannot be recorded.
  virtual double recorded_launches() const { return 1; }
  // Whether data decides what it runs, so that Enqueue waits for the device unless it is recorded.
  virtual bool branches() const { return false; }
  // Of each thread, if it is a generated kernel on a GPU.
  virtual int registers() const { return 0; }
};

// The scratch memory of one stream's library calls, which run one at a time. Each raises `bytes`
// as it is set up, and each run brings the memory.
struct Workspace {
  int64_t bytes = 0;
  char* memory = nullptr;
};

}  // namespace fusor
