#include "runtime/device_arrays.h"

#include "runtime/random_arrays.h"
#include "support/status.h"

namespace fusor {

absl::StatusOr<DeviceArrays> DeviceArrays::Allocate(Device& device,
                                                    absl::Span<const Shape> shapes) {
  DeviceArrays arrays;
  for (const Shape& shape : shapes) {
    ASSIGN_OR_RETURN(arrays.buffers.emplace_back(), device.Allocate(shape.bytes()));
    arrays.addresses.push_back(arrays.buffers.back().get());
  }
  return arrays;
}

int64_t TotalBytes(absl::Span<const Shape> shapes) {
  int64_t bytes = 0;
  for (const Shape& shape : shapes) bytes += shape.bytes();
  return bytes;
}

absl::Status Fill(Stream& stream, void* target, int64_t bytes, const Literal& pattern) {
  int64_t done = std::min(pattern.shape().bytes(), bytes);
  RETURN_IF_ERROR(stream.Copy(target, pattern.bytes().data(), done));
  for (; done < bytes; done *= 2) {
    RETURN_IF_ERROR(
        stream.Copy(static_cast<char*>(target) + done, target, std::min(done, bytes - done)));
  }
  return stream.Synchronize();
}

absl::Status FillRandom(Stream& stream, void* target, const Shape& shape, uint64_t seed) {
  // A multiple of 16, so that the copies are aligned, and otherwise prime.
  constexpr int64_t kDrawn = int64_t{16} * 1021;
  const int64_t count = std::min(shape.count(), kDrawn);
  return Fill(stream, target, shape.bytes(),
              RandomArray({shape.type(), shape.rank() == 1 ? Dims{count} : Dims{1, count}}, seed));
}

}  // namespace fusor
