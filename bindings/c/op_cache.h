#pragma once

#include <ostream>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "compiler/jit.h"
#include "ir/op_options.h"
#include "runtime/executable.h"

namespace fusor {

// A row-major array in device memory, aligned to 16 bytes.
struct Tensor {
  // That it is an array within the limits, and has an address.
  absl::Status Validate() const;

  void* data = nullptr;
  Shape shape;
};

// Runs named ops one call at a time. Each call is a graph of one op, compiled the first time that
// it is seen. One thread at a time may use it, and the device must outlive it.
class OpCache {
 public:
  using Tensors = absl::Span<const Tensor>;

  // The autotuner's log also gets the thunks of each new call.
  OpCache(Device& device, CompileOptions options, AutotuneOptions autotune)
      : device_(device), options_(std::move(options)), autotune_(std::move(autotune)) {}

  // No output may overlap another array of the call.
  absl::Status Enqueue(Stream& stream, std::string_view op, Tensors inputs, Tensors outputs,
                       const OpOptions& options);

 private:
  absl::StatusOr<Executable> Compile(std::string_view op, Tensors inputs, const OpOptions& options);

  Device& device_;
  CompileOptions options_;
  AutotuneOptions autotune_;
  absl::flat_hash_map<std::string, Executable> executables_;
  // Kept between calls, so that a cached one allocates nothing.
  std::string key_;
  std::vector<void*> addresses_;
};

}  // namespace fusor
