#include "runtime/stopwatch.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "runtime/random_arrays.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

// How many times the size of L2 passes through it between two uses of the same input.
constexpr int kCacheTurnovers = 6;

int64_t TotalBytes(absl::Span<const Shape> shapes) {
  int64_t bytes = 0;
  for (const Shape& shape : shapes) bytes += shape.bytes();
  return bytes;
}

// Draws one short run and doubles it on the device, which is far quicker than drawing it all.
absl::Status FillRandom(Stream& stream, char* target, const Shape& shape, uint64_t seed) {
  constexpr int64_t kDrawn = 65521;
  const int64_t count = std::min(shape.count(), kDrawn);
  const Literal drawn =
      RandomArray({shape.type(), shape.rank() == 1 ? Dims{count} : Dims{1, count}}, seed);
  RETURN_IF_ERROR(stream.Copy(target, drawn.bytes().data(), drawn.shape().bytes()));
  for (int64_t done = drawn.shape().bytes(); done < shape.bytes(); done *= 2) {
    RETURN_IF_ERROR(stream.Copy(target + done, target, std::min(done, shape.bytes() - done)));
  }
  return stream.Synchronize();
}

}  // namespace

absl::StatusOr<Stopwatch> Stopwatch::Create(Device& device, absl::Span<const Shape> arguments,
                                            absl::Span<const Shape> results) {
  const int64_t turnover = kCacheTurnovers * device.description().l2_bytes;
  const int64_t moved = std::max<int64_t>(TotalBytes(arguments) + TotalBytes(results), 1);
  Stopwatch watch;
  watch.batch_size_ = static_cast<int>(std::clamp<int64_t>(4 * turnover / moved, 3, 24));
  watch.copy_bytes_ = turnover;
  ASSIGN_OR_RETURN(watch.copy_buffer_, device.Allocate(2 * watch.copy_bytes_));
  ASSIGN_OR_RETURN(watch.stream_, device.CreateStream());
  RETURN_IF_ERROR(
      FillRandom(*watch.stream_, watch.copy_buffer_.get(), {Type::kF32, {turnover / 4}}, 0));
  // Each batch starts with a large copy, so it never needs more sets than it has runs.
  const int64_t sets = std::min<int64_t>(CeilDiv(turnover, moved), watch.batch_size_);
  for (int64_t set = 0; set < sets; ++set) {
    ASSIGN_OR_RETURN(DeviceArrays inputs, DeviceArrays::Allocate(device, arguments));
    for (size_t i = 0; i < arguments.size(); ++i) {
      RETURN_IF_ERROR(
          set == 0 ? FillRandom(*watch.stream_, inputs.buffers[i].get(), arguments[i], i)
                   : watch.stream_->Copy(inputs.addresses[i], watch.argument_sets_[0].addresses[i],
                                         arguments[i].bytes()));
    }
    watch.argument_sets_.push_back(std::move(inputs));
    ASSIGN_OR_RETURN(watch.result_sets_.emplace_back(), DeviceArrays::Allocate(device, results));
  }
  return watch;
}

absl::Status Stopwatch::EnqueueLargeCopy() {
  return stream_->Copy(copy_buffer_.get() + copy_bytes_, copy_buffer_.get(), copy_bytes_);
}

absl::StatusOr<double> Stopwatch::Microseconds(Executable& executable, int batches) {
  const auto run = [&] {
    const size_t set = runs_++ % argument_sets_.size();
    return executable.Enqueue(*stream_, argument_sets_[set].addresses, result_sets_[set].addresses);
  };
  RETURN_IF_ERROR(run());
  std::vector<double> times(batches);
  for (double& time : times) {
    // The copy empties L2, and keeps the device busy while the host enqueues the batch.
    RETURN_IF_ERROR(EnqueueLargeCopy());
    ASSIGN_OR_RETURN(time, MeanMicroseconds(*stream_, batch_size_, run));
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

absl::StatusOr<double> Stopwatch::CopyBytesPerMicrosecond() {
  RETURN_IF_ERROR(EnqueueLargeCopy());
  ASSIGN_OR_RETURN(const double time,
                   MeanMicroseconds(*stream_, 10, [&] { return EnqueueLargeCopy(); }));
  return 2.0 * static_cast<double>(copy_bytes_) / time;
}

}  // namespace fusor
