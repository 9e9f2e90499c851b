#pragma once

#include <memory>
#include <ostream>
#include <vector>

#include "ir/literal.h"
#include "runtime/device.h"
#include "runtime/thunk_sequence.h"

namespace fusor {

// A compiled module, loaded on a device. It owns its arena, so its runs must not overlap; load it
// again for each stream that runs it at the same time.
class Executable {
 public:
  // `log`, if not null, hears of anything that is timed as it loads.
  static absl::StatusOr<Executable> Load(Device& device, const proto::Executable& program,
                                         std::ostream* log = nullptr);

  Device& device() const { return *device_; }
  const std::vector<Shape>& argument_shapes() const { return argument_shapes_; }
  const std::vector<Shape>& result_shapes() const { return result_shapes_; }
  // Kernels, copies and library calls in the last run.
  int64_t launches() const { return thunks_.launches(); }

  // Enqueues one run. It allocates no device memory, and waits only where control flow needs a
  // value. The arrays are in device memory, aligned to 16 bytes, and no result overlaps another
  // array.
  absl::Status Enqueue(Stream& stream, absl::Span<void* const> arguments,
                       absl::Span<void* const> results);

  // Copies the arguments in, runs, waits, and copies the results out.
  absl::StatusOr<std::vector<Literal>> Run(absl::Span<const Literal> arguments);

 private:
  explicit Executable(Device& device) : device_(&device) {}
  absl::Status AllocateOwnMemory(const proto::Executable& program);

  Device* device_;
  std::vector<Shape> argument_shapes_;
  std::vector<Shape> result_shapes_;
  DeviceBuffer constants_;
  DeviceBuffer arena_;
  DeviceBuffer barriers_;
  std::unique_ptr<Workspace> workspace_ = std::make_unique<Workspace>();
  ThunkSequence thunks_;
};

// One buffer for each of a list of shapes.
struct DeviceArrays {
  static absl::StatusOr<DeviceArrays> Allocate(Device& device, absl::Span<const Shape> shapes);

  std::vector<DeviceBuffer> buffers;
  std::vector<void*> addresses;
};

}  // namespace fusor
