#pragma once

#include <memory>
#include <vector>

#include "runtime/executable.h"

namespace fusor {

// Times executables of one signature on random inputs that are never in L2: runs go back to back
// over several copies of the inputs, so a time includes the gap between launches.
class Stopwatch {
 public:
  static absl::StatusOr<Stopwatch> Create(Device& device, absl::Span<const Shape> arguments,
                                          absl::Span<const Shape> results);

  // The median over `batches` of the mean time of a run.
  absl::StatusOr<double> Microseconds(Executable& executable, int batches);
  // The median time of each thunk, when they run one after another.
  absl::StatusOr<std::vector<double>> MicrosecondsOfThunks(Executable& executable, int runs);
  // The bandwidth of a large copy, counting reads and writes.
  absl::StatusOr<double> CopyBytesPerMicrosecond();

 private:
  absl::Status EnqueueLargeCopy();

  std::vector<DeviceArrays> argument_sets_;
  std::vector<DeviceArrays> result_sets_;
  size_t runs_ = 0;
  int batch_size_ = 0;
  int64_t copy_bytes_ = 0;
  DeviceBuffer copy_buffer_;
  std::unique_ptr<Stream> stream_;
};

}  // namespace fusor
