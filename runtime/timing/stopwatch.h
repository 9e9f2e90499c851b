#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "runtime/executable.h"

namespace fusor {

// Times executables of one signature on random inputs. Runs go back to back, so a time includes the
// gap between launches.
class Stopwatch {
 public:
  enum class Cache : uint8_t {
    // The runs take turns over several copies of the inputs, which are then never in L2.
    kCold,
    // They share one copy, and are replayed. That is much quicker, and tells short runs apart.
    kWarm,
  };

  static absl::StatusOr<Stopwatch> Create(Device& device, absl::Span<const Shape> arguments,
                                          absl::Span<const Shape> results,
                                          Cache cache = Cache::kCold);

  // The median over `batches` of the mean time of a run. With a warm cache, one run tells enough
  // of an executable that is long, or far behind `time_to_beat`.
  absl::StatusOr<double> Microseconds(Executable& executable, int batches,
                                      double time_to_beat = INFINITY);
  // Whether the first result starts with a NaN if the arguments, all floats, hold nothing else.
  absl::StatusOr<bool> KeepsNan(Executable& executable);
  // The median time of each thunk, when they run one after another.
  absl::StatusOr<std::vector<double>> MicrosecondsOfThunks(Executable& executable, int runs);
  // The bandwidth of a large copy, counting reads and writes.
  absl::StatusOr<double> CopyBytesPerMicrosecond();

 private:
  absl::Status EnqueueLargeCopy();
  absl::Status EnqueueRun(Executable& executable);
  // None if it is not worth recording, or cannot be recorded.
  absl::StatusOr<std::vector<std::unique_ptr<Recording>>> RecordEachSet(Executable& executable);
  absl::StatusOr<double> WarmMicroseconds(Executable& executable, double time_to_beat);

  Cache cache_ = Cache::kCold;
  std::vector<DeviceArrays> argument_sets_;
  std::vector<DeviceArrays> result_sets_;
  size_t runs_ = 0;
  int batch_size_ = 0;
  int64_t copy_bytes_ = 0;
  DeviceBuffer copy_buffer_;
  std::unique_ptr<Stream> stream_;
};

}  // namespace fusor
