// NVIDIA's libraries, each loaded when it is first needed.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/libraries/library_kernel.h"

namespace fusor {

class Cudnn;
struct Cublas;

inline bool IsProduct(const proto::Thunk& thunk) {
  return thunk.has_cublas_matmul() || thunk.has_cudnn_convolution();
}

// The same for products that can share a kernel.
std::string ProductKey(const proto::Thunk& thunk);

// Names the library that computes a product, with its version.
absl::StatusOr<std::string> LibraryVersionFor(const proto::Thunk& thunk);

// For the current device, and one thread at a time.
class Libraries {
 public:
  absl::StatusOr<std::shared_ptr<Cudnn>> OpenCudnn();
  // From 1 to `most` kernels for a product, starting at its library_rank.
  absl::StatusOr<std::vector<LibraryKernel>> Find(const proto::Thunk& thunk, int most);

 private:
  std::shared_ptr<Cudnn> cudnn_;
  std::shared_ptr<Cublas> cublas_;
};

}  // namespace fusor
