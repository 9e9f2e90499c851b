#pragma once

#include <functional>

#include "runtime/device.h"

namespace fusor {

// One of the ways that cuDNN or cuBLASLt has to compute a product.
struct LibraryKernel {
  // Its place among the library's suggestions, which come best first.
  int rank = 0;
  // The library's own number for it.
  int64_t algorithm = 0;
  int64_t scratch_bytes = 0;
  // `buffers` holds the thunk's inputs and then its output.
  std::function<absl::Status(Stream&, absl::Span<void* const> buffers, void* scratch)> enqueue;
};

// Up to `most` kernels, from `first_rank` on.
struct KernelSearch {
  int first_rank = 0;
  int most = 1;
};

// The positions of an epilogue's arrays among its thunk's buffers; -1 for those it lacks.
struct EpilogueBuffers {
  explicit EpilogueBuffers(const proto::EpilogueParts& parts)
      : bias(parts.bias() ? result++ : -1), residual(parts.residual() ? result++ : -1) {}

  int result = 2;
  int bias;
  int residual;
};

}  // namespace fusor
