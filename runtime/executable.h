#pragma once

#include <memory>
#include <ostream>
#include <vector>

#include "runtime/device_arrays.h"
#include "runtime/replayer.h"
#include "runtime/thunk_loader.h"

namespace fusor {

// A compiled module, loaded on a device. It has memory of its own, so its runs must not overlap;
// load it again for each stream that runs it at the same time.
class Executable {
 public:
  enum class Arena : uint8_t { kOwn, kFromCaller };

  // `log`, if not null, hears of anything that is timed as it loads.
  static absl::StatusOr<Executable> Load(Device& device, const proto::Executable& program,
                                         std::ostream* log = nullptr, Arena arena = Arena::kOwn);

  Device& device() const { return *device_; }
  const std::vector<Shape>& argument_shapes() const { return argument_shapes_; }
  const std::vector<Shape>& result_shapes() const { return result_shapes_; }
  const std::vector<proto::DonatedArgument>& donations() const { return donations_; }
  const ThunkSequence& thunks() const { return loaded_->thunks; }
  // Kernels, copies and library calls in the last run.
  int64_t launches() const { return thunks().launches(); }
  bool is_worth_recording() const { return loaded_->replayer.is_worth_recording(); }
  void StopRationingRecordings() { loaded_->replayer.StopRationing(); }
  // The device memory that it holds, which leaves out its arguments and results.
  int64_t own_bytes() const { return own_bytes_; }

  // Enqueues one run. It allocates no device memory, and waits only where control flow needs a
  // value. The arrays are in device memory, aligned to 16 bytes. No result overlaps another array,
  // except that it may be the argument that is donated to it. `arena` is for Arena::kFromCaller.
  absl::Status Enqueue(Stream& stream, absl::Span<void* const> arguments,
                       absl::Span<void* const> results, void* arena = nullptr);
  // Runs once with no two thunks at a time, and returns the microseconds that each took.
  absl::StatusOr<std::vector<double>> TimeThunks(Stream& stream, absl::Span<void* const> arguments,
                                                 absl::Span<void* const> results);

  // Copies the arguments in, runs, waits, and copies the results out.
  absl::StatusOr<std::vector<Literal>> Run(absl::Span<const Literal> arguments);

 private:
  // These refer to one another, so they stay put when the executable moves.
  struct Loaded {
    FixedMemory memory;
    DeviceBuffer arena;
    ThunkSequence thunks;
    Replayer replayer{thunks};
  };

  explicit Executable(Device& device) : device_(&device) {}
  absl::StatusOr<DeviceBuffer> Allocate(int64_t bytes);
  absl::Status AllocateOwnMemory(const proto::Executable& program);

  Device* device_;
  std::vector<Shape> argument_shapes_;
  std::vector<Shape> result_shapes_;
  std::vector<proto::DonatedArgument> donations_;
  int64_t own_bytes_ = 0;
  std::unique_ptr<Loaded> loaded_ = std::make_unique<Loaded>();
};

}  // namespace fusor
