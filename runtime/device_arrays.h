#pragma once

#include <vector>

#include "ir/literal.h"
#include "runtime/device.h"

namespace fusor {

// One buffer for each of a list of shapes.
struct DeviceArrays {
  static absl::StatusOr<DeviceArrays> Allocate(Device& device, absl::Span<const Shape> shapes);

  std::vector<DeviceBuffer> buffers;
  std::vector<void*> addresses;
};

int64_t TotalBytes(absl::Span<const Shape> shapes);

// Repeats `pattern` over `bytes` of device memory, and waits.
absl::Status Fill(Stream& stream, void* target, int64_t bytes, const Literal& pattern);
// Repeats one short random run, which is far quicker than drawing it all.
absl::Status FillRandom(Stream& stream, void* target, const Shape& shape, uint64_t seed);

}  // namespace fusor
